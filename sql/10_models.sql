-- The privacy models, for any table or view. They share no logic with the engine, and never
-- trust a class number: they group what readers see. Each returns the achieved value.

-- A column's type under all its domains.
CREATE OR REPLACE FUNCTION pganon._type_of(relation regclass, name text) RETURNS regtype
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_type oid := (SELECT atttypid FROM pg_attribute WHERE attrelid = relation AND attname::text = name AND attnum > 0);
BEGIN
    IF found_type IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('%s has no column "%s"', relation, name);
    END IF;
    WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = found_type) LOOP
        found_type := (SELECT typbasetype FROM pg_type WHERE oid = found_type);
    END LOOP;
    RETURN found_type;
END $$;

-- The quasi-identifiers as they print, named q1, q2, ... Some values are equal yet print differently
-- (1.0 and 1.00, 0 and -0, citext), and a reader can tell those apart.
CREATE OR REPLACE FUNCTION pganon._printed(relation regclass, quasi text[], OUT columns text, OUT names text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(cardinality(quasi), 0) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'name at least one quasi-identifier';
    END IF;
    SELECT string_agg(format(CASE
               WHEN type = ANY ('{text,varchar}'::regtype[]) THEN '%1$I COLLATE "C"'
               WHEN type = ANY ('{int2,int4,int8,bool,date,timestamp,timestamptz,uuid}'::regtype[]) THEN '%1$I'
               WHEN type = ANY ('{float4,float8}'::regtype[])
                   THEN '%1$I AS z%2$s, CASE WHEN %1$I = 0 THEN %1$I::text END'
               WHEN type = 'numeric'::regtype THEN '%1$I AS z%2$s, scale(%1$I)'
               ELSE 'format(''%%L'', %1$I) COLLATE "C"'
           END || ' AS q%2$s', name, place), ', '),
           string_agg(format(CASE
               WHEN type = ANY ('{float4,float8,numeric}'::regtype[]) THEN 'z%1$s, q%1$s' ELSE 'q%1$s'
           END, place), ', ')
    INTO columns, names
    FROM unnest(quasi) WITH ORDINALITY AS q (name, place), pganon._type_of(relation, name) AS type;
END $$;

-- What a column counts as: NULL where it means missing, and its band where there are edges.
CREATE OR REPLACE FUNCTION pganon._counted(relation regclass, name text, missing text[], edges float8[] DEFAULT NULL)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
    is_number boolean := pganon._type_of(relation, name) = ANY ('{int2,int4,int8,float4,float8,numeric}'::regtype[]);
    value text := quote_ident(name);
BEGIN
    IF cardinality(missing) > 0 THEN
        value := format('CASE WHEN %1$s::%3$s <> ALL (%2$L::%3$s[]) THEN %1$s END',
                        value, missing, CASE WHEN is_number THEN 'numeric' ELSE 'text' END);
    END IF;
    RETURN CASE WHEN edges IS NULL THEN value ELSE format('width_bucket((%s)::float8, %L::float8[])', value, edges) END;
END $$;

-- The fewest rows in a class, or the fewest people where a person column is named. 0 for an empty table.
CREATE OR REPLACE FUNCTION pganon.k_anonymity(relation regclass, quasi text[], person text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET row_security = off AS $$
DECLARE
    printed record := pganon._printed(relation, quasi);
    smallest bigint;
BEGIN
    IF person IS NOT NULL THEN
        RETURN pganon.l_diversity(relation, quasi, person);
    END IF;
    EXECUTE format('SELECT min(size) FROM (SELECT count(*) AS size FROM (SELECT %s FROM %s) r GROUP BY %s) classes',
                   printed.columns, relation, printed.names)
    INTO smallest;
    RETURN coalesce(smallest, 0);
END $$;

-- The lowest value of `measure` over the classes, or NULL if there are none. It aggregates n: how often each sensitive
-- value occurs in the class, by the type's own equality. n is NULL for the NULL value.
CREATE OR REPLACE FUNCTION pganon._lowest(
    measure text, relation regclass, quasi text[], sensitive text, edges float8[], missing text[]
) RETURNS float8 LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
DECLARE
    printed record := pganon._printed(relation, quasi);
    lowest float8;
BEGIN
    EXECUTE format($query$
        SELECT min(measured) FROM (
            SELECT %5$s AS measured
            FROM (
                SELECT %3$s, CASE WHEN num_nulls(value) = 0 THEN count(*)::float8 END AS n
                FROM (SELECT %1$s, %4$s AS value FROM %2$s) r GROUP BY %3$s, value
            ) cells
            GROUP BY %3$s
        ) classes
    $query$, printed.columns, relation, printed.names, pganon._counted(relation, sensitive, missing, edges), measure)
    INTO lowest;
    RETURN lowest;
END $$;

-- Distinct l-diversity: the fewest different values in a class.
CREATE OR REPLACE FUNCTION pganon.l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS bigint LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(pganon._lowest('count(n)', relation, quasi, sensitive, edges, missing), 0)::bigint
$$;

-- Entropy l-diversity: e to the power of the lowest entropy. Exactly log l passes, whatever the rounding.
CREATE OR REPLACE FUNCTION pganon.entropy_l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(CASE WHEN abs(l - round(l)) < l * 1e-10 THEN round(l) ELSE l END, 0)
    FROM pganon._lowest('coalesce(exp(ln(sum(n)) - sum(n * ln(n)) / sum(n)), 0)', relation, quasi, sensitive, edges, missing) l
$$;

-- Frequency l-diversity: no value fills more than 1/l of a class.
CREATE OR REPLACE FUNCTION pganon.frequency_l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(pganon._lowest('coalesce(sum(n) / max(n), 0)', relation, quasi, sensitive, edges, missing), 0)
$$;

-- Recursive (c, l)-diversity holds for every c above the result: the top count over the counts from the l-th down.
CREATE OR REPLACE FUNCTION pganon.recursive_c(
    relation regclass, quasi text[], sensitive text, l integer, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(-pganon._lowest(format($measure$
        -coalesce(max(n) / (SELECT sum(rest) FROM unnest((array_agg(n ORDER BY n DESC NULLS LAST))[%s:]) rest), 'Infinity')
    $measure$, l), relation, quasi, sensitive, edges, missing), 'Infinity')
$$;

-- t-closeness: the largest earth mover's distance from a class to the table. Numbers use the ordered distance
-- unless told otherwise. NULL counts for nothing, and a class of only NULLs is at distance 1.
CREATE OR REPLACE FUNCTION pganon.t_closeness(
    relation regclass, quasi text[], sensitive text, ordered boolean DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
DECLARE
    printed record := pganon._printed(relation, quasi);
    is_number boolean := pganon._type_of(relation, sensitive) = ANY ('{int2,int4,int8,float4,float8,numeric}'::regtype[]);
    farthest float8;
BEGIN
    EXECUTE format($query$
        WITH grouped AS (
            SELECT dense_rank() OVER (ORDER BY %3$s) AS class, value, count(*)::float8 AS n
            FROM (SELECT %1$s, (%4$s)%5$s AS value FROM %2$s) r GROUP BY %3$s, value
        ), cells AS (
            SELECT class, dense_rank() OVER (ORDER BY value)::int AS rank, n,
                   sum(n) OVER (PARTITION BY class) AS size, sum(n) OVER (PARTITION BY value) / sum(n) OVER () AS share
            FROM grouped WHERE num_nulls(value) = 0
        ), %6$s
        SELECT CASE WHEN count(*) < (SELECT max(class) FROM grouped) THEN 1 ELSE max(distance) END FROM distances
    $query$, printed.columns, relation, printed.names, pganon._counted(relation, sensitive, missing),
    CASE WHEN is_number THEN '::float8' END,
    CASE WHEN coalesce(ordered, is_number) THEN $ordered$
        -- The sum over ranks of |class's cumulative share - table's|. From one of the class's values to its next, the
        -- first is flat and the second crosses it once, so running sums of the table's shares give it in two parts.
        cumulative AS (
            SELECT rank, sum(min(share)) OVER (ORDER BY rank) AS upto FROM cells GROUP BY rank
        ), whole AS MATERIALIZED (
            SELECT count(*)::int AS ranks, array_agg(upto ORDER BY rank) AS upto, 0::float8 || array_agg(area ORDER BY rank) AS area
            FROM (SELECT *, sum(upto) OVER (ORDER BY rank) AS area FROM cumulative) c
        ), flats AS (
            SELECT class, rank AS start, lead(rank, 1, (SELECT ranks + 1 FROM whole)) OVER w AS stop,
                   sum(n) OVER w / size AS held
            FROM cells WINDOW w AS (PARTITION BY class ORDER BY rank)
            UNION ALL SELECT class, 1, min(rank), 0 FROM cells GROUP BY class
        ), distances AS (
            SELECT sum(held * (2 * crossing - start - stop) + area[start] + area[stop] - 2 * area[crossing])
                   / greatest(min(ranks) - 1, 1) AS distance
            FROM flats,
                 (SELECT (SELECT ranks FROM whole), (SELECT upto || '{}' FROM whole) AS upto, (SELECT area || '{}' FROM whole) AS area) w,
                 LATERAL (SELECT least(greatest(width_bucket(held, upto) + 1, start), stop) AS crossing) c
            GROUP BY class
        )
    $ordered$ ELSE $equal$
        distances AS (SELECT sum(greatest(n / size - share, 0)) AS distance FROM cells GROUP BY class)
    $equal$ END)
    INTO farthest;
    RETURN greatest(round(coalesce(farthest, 1)::numeric, 9), 0);
END $$;

-- A row for each model that a list of sensitive columns asks for:
-- [{"column", "l", "diversity", "c", "t", "ordered", "edges", "missing"}, ...]
CREATE OR REPLACE FUNCTION pganon._check_sensitive(relation regclass, quasi text[], sensitive jsonb)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule record;
BEGIN
    FOR rule IN SELECT * FROM jsonb_to_recordset(sensitive) AS (
        "column" text, l integer, diversity text, c float8, t float8, ordered boolean, edges float8[], missing text[]
    ) LOOP
        column_name := rule."column";
        PERFORM pganon._type_of(relation, column_name);
        IF rule.l > 1 THEN
            check_name := rule.diversity || ' l-diversity';
            detail := CASE WHEN rule.edges IS NOT NULL THEN format('over %s bands', cardinality(rule.edges) + 1) END;
            IF rule.diversity = 'recursive' THEN
                required := rule.c;
                achieved := pganon.recursive_c(relation, quasi, column_name, rule.l, rule.edges, rule.missing);
                passed := achieved < required;
                detail := concat_ws(', ', format('the figures are c, at l = %s', rule.l), detail);
            ELSE
                required := rule.l;
                achieved := CASE rule.diversity
                    WHEN 'distinct' THEN pganon.l_diversity(relation, quasi, column_name, rule.edges, rule.missing)
                    WHEN 'entropy' THEN pganon.entropy_l_diversity(relation, quasi, column_name, rule.edges, rule.missing)
                    WHEN 'frequency' THEN pganon.frequency_l_diversity(relation, quasi, column_name, rule.edges, rule.missing)
                END;
                passed := coalesce(achieved >= required, false);
            END IF;
            RETURN NEXT;
        END IF;
        IF rule.t IS NOT NULL THEN
            check_name := 't-closeness';
            required := rule.t;
            achieved := pganon.t_closeness(relation, quasi, column_name, rule.ordered, rule.missing);
            passed := achieved <= required + 1e-9;
            detail := NULL;
            RETURN NEXT;
        END IF;
    END LOOP;
END $$;

-- The whole requirement on any table: {"k", "quasi", "person", "sensitive"}.
CREATE OR REPLACE FUNCTION pganon._check_table(relation regclass, requirement jsonb)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH wanted AS (SELECT * FROM jsonb_to_record(requirement) AS (k integer, quasi text[], person text, sensitive jsonb))
    SELECT 'k-anonymity', person, k, smallest, smallest >= k, NULL
    FROM wanted, pganon.k_anonymity(relation, quasi, person) smallest
    UNION ALL
    SELECT checked.* FROM wanted, pganon._check_sensitive(relation, quasi, sensitive) checked
$$;
