-- The privacy models, for any table or view. They share no logic with the engine, and never
-- trust a class number: they group what readers see. They create nothing, so they run in a read-only session.
--
-- A rule is what the policy asks of one sensitive column, as JSON. Every key but "column" may be absent or null:
-- {"column", "missing", "harmless", "edges", "l", "diversity", "c", "max_share", "exempt", "t", "ordered", "beta", "disclosure"}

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

CREATE OR REPLACE FUNCTION pganon._is_number(relation regclass, name text) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._type_of(relation, name) = ANY ('{int2,int4,int8,float4,float8,numeric}'::regtype[])
$$;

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

-- An expression for what a column counts as: NULL where it means missing, and its band where there are edges.
CREATE OR REPLACE FUNCTION pganon._counted(relation regclass, name text, missing text[], edges float8[] DEFAULT NULL)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
    compared_as text := CASE WHEN pganon._is_number(relation, name) THEN 'numeric' ELSE 'text' END;
    value text := quote_ident(name);
BEGIN
    IF cardinality(missing) > 0 THEN
        value := format('CASE WHEN %1$s::%3$s <> ALL (%2$L::%3$s[]) THEN %1$s END', value, missing, compared_as);
    END IF;
    RETURN CASE WHEN edges IS NULL THEN value ELSE format('width_bucket((%s)::float8, %L::float8[])', value, edges) END;
END $$;

-- A condition that holds where an expression of some type is one of the listed values.
CREATE OR REPLACE FUNCTION pganon._is_listed(expression text, of_type regtype, listed text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE
        WHEN coalesce(cardinality(listed), 0) = 0 THEN 'false'
        WHEN typname = 'float4' THEN '(%s) = ANY (%L::float4[])'
        WHEN typname IN ('int2', 'int4', 'int8', 'float8', 'numeric') THEN '(%s)::float8 = ANY (%L::float8[])'
        WHEN typname = 'citext' THEN 'lower((%s)::text) IN (SELECT lower(unnest(%L::text[])))'
        -- Equal values of these types can print differently.
        WHEN typname IN ('interval', 'jsonb') THEN '(%s) = ANY (%L::%s[])'
        ELSE '(%s)::text = ANY (%L::text[])'
    END, expression, listed, typname)
    FROM pg_type WHERE oid = of_type
$$;

-- How a rule reads its column. `value` is an expression over a row of the relation.
-- `harmless` and `exempt` are conditions on the result, which they call "value".
CREATE OR REPLACE FUNCTION pganon._reading(relation regclass, rule jsonb, OUT value text, OUT harmless text, OUT exempt text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
    asked record;
    value_type regtype;
BEGIN
    SELECT * INTO asked
    FROM jsonb_to_record(rule) AS ("column" text, missing text[], harmless text[], edges float8[], exempt text[]);
    value_type := pganon._type_of(relation, asked."column");
    value := pganon._counted(relation, asked."column", asked.missing);
    harmless := pganon._is_listed('value', value_type, asked.harmless);
    IF asked.edges IS NOT NULL THEN
        -- The harmless numbers together are one more band, numbered -1.
        value := format('CASE WHEN %s THEN -1 ELSE %s END', pganon._is_listed(value, value_type, asked.harmless),
                        pganon._counted(relation, asked."column", asked.missing, asked.edges));
        value_type := 'int4';
        harmless := 'value = -1';
    END IF;
    exempt := pganon._is_listed('value', value_type, asked.exempt);
END $$;

-- Each model is a function of a rule. It gives no row unless the rule asks for the model, and otherwise:
--   measure      an aggregate over the cells of one class, which has at least one value
--   comparison   the operator that must hold between the measure of every class and `required`
--   valueless    the measure of a class that has only NULLs, or of an empty table
--   uses_table   whether the measure reads the whole table's figures
--   uses_bands   whether it counts bands of numbers, where the rule has edges, and not single numbers
-- A cell is one value in one class. Its columns are n (its rows; NULL for the NULL value), harmless and exempt.
-- With uses_table it also has p (the value's share of the table) and rank (its place among the table's harmful values),
-- and the one row of `harmful` describes those values.

-- Entropy l-diversity of a class with harmless values. Their counts are capped wherever that raises the entropy
-- ("adjusted entropy" in Machanavajjhala et al., 2007). The best cap is the lowest mean of ln(n), weighted by n,
-- that the harmful values reach together with the rarest harmless ones.
CREATE OR REPLACE FUNCTION pganon._adjusted_entropy_l(harmful_rows float8, harmful_n_ln_n float8, harmless float8[])
RETURNS float8 LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH means AS (
        SELECT (harmful_n_ln_n + sum(n * ln(n)) OVER rarest) / (harmful_rows + sum(n) OVER rarest) AS mean
        FROM unnest(harmless) n WINDOW rarest AS (ORDER BY n)
    )
    SELECT (harmful_rows + (SELECT sum(least(n, cap)) FROM unnest(harmless) n)) / cap
    FROM (SELECT exp(least(harmful_n_ln_n / harmful_rows, min(mean))) AS cap FROM means) best
$$;

-- Distinct, entropy and frequency l-diversity. The measure is the highest l that a class meets.
CREATE OR REPLACE FUNCTION pganon._model_diversity(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind || ' l-diversity', l,
           format('CASE WHEN count(n) FILTER (WHERE NOT harmless) > 0 THEN %s ELSE float8 ''Infinity'' END', CASE kind
               WHEN 'distinct' THEN 'count(n)'
               WHEN 'frequency' THEN 'least(count(n), sum(n) / max(n) FILTER (WHERE NOT harmless))'
               -- The rounding to ten digits lets an entropy of exactly ln(l) pass.
               WHEN 'entropy' THEN $measure$
                   to_char(CASE
                       WHEN bool_or(harmless) THEN pganon._adjusted_entropy_l(
                           sum(n) FILTER (WHERE NOT harmless),
                           sum(n * ln(n)) FILTER (WHERE NOT harmless),
                           array_agg(n) FILTER (WHERE harmless))
                       ELSE exp(ln(sum(n)) - sum(n * ln(n)) / sum(n))
                   END, '9.999999999EEEE')::float8
               $measure$
               ELSE '0'
           END),
           '>=', 0, false, true, NULL
    FROM jsonb_to_record(rule) AS (l float8, diversity text), coalesce(diversity, 'distinct') kind
    WHERE l > 1 AND kind <> 'recursive'
$$;

-- Recursive (c, l)-diversity holds for every c above the measure: the count of the commonest harmful value,
-- over the rows that remain without it and without the l - 2 commonest of the others.
CREATE OR REPLACE FUNCTION pganon._model_recursive(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'recursive l-diversity', c, format($measure$
               (SELECT CASE WHEN top IS NULL THEN 0 WHEN cardinality(falling) < %1$s THEN float8 'Infinity'
                       ELSE top / ((SELECT sum(rest) FROM unnest(falling[%1$s:]) rest) + greatest(falling[%1$s - 1] - top, 0)) END
                FROM (SELECT max(n) FILTER (WHERE NOT harmless) AS top,
                             array_agg(n ORDER BY n DESC) FILTER (WHERE n > 0) AS falling) counts)
           $measure$, l),
           '<', float8 'Infinity', false, true, format('the figures are c, at l = %s', l)
    FROM jsonb_to_record(rule) AS (l integer, diversity text, c float8)
    WHERE l > 1 AND diversity = 'recursive'
$$;

-- The largest share of a class that one value fills. Harmless values do not count, nor do those that the rule lists
-- as exempt. A rule with no such list exempts the value that fills over half of the table.
CREATE OR REPLACE FUNCTION pganon._model_max_share(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'largest share', max_share,
           format('coalesce(max(n) FILTER (WHERE NOT harmless AND NOT %s), 0) / sum(n)',
                  CASE WHEN exempt IS NULL THEN 'p > 0.5' ELSE 'exempt' END),
           '<=', 1, exempt IS NULL, true, NULL
    FROM jsonb_to_record(rule) AS (max_share float8, exempt text[])
    WHERE max_share < 1
$$;

-- t-closeness: the earth mover's distance from a class to the table.
CREATE OR REPLACE FUNCTION pganon._model_closeness(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 't-closeness', t, format('round(1e9 * greatest(%s, 0)) / 1e9', CASE WHEN ordered THEN
               -- The sum over the ranks of |the class's cumulative share - the table's|. From one of the class's values
               -- to its next the first is flat and the second crosses it once, so the running sums in `area` give it
               -- in two parts. Harmless values have no rank; the harmful ones together may be t more common than in the table.
               $ordered$
               (SELECT greatest(
                   harmful_rows / size - (SELECT share FROM harmful),
                   (SELECT (area[min(start)] + sum(held * (2 * crossing - start - stop) + area[start] + area[stop] - 2 * area[crossing]))
                    FROM (SELECT place AS start, lead(place, 1, places + 1) OVER rising AS stop, sum(count) OVER rising / harmful_rows AS held
                          FROM unnest(ranks, counts) cell (place, count)
                          WINDOW rising AS (ORDER BY place ROWS UNBOUNDED PRECEDING)) flats,
                         LATERAL (SELECT least(greatest(width_bucket(held, upto) + 1, start), stop) AS crossing) crossed
                   ) / greatest(places - 1, 1) * harmful_rows / size)
                FROM (SELECT sum(n) AS size, sum(n) FILTER (WHERE NOT harmless) AS harmful_rows,
                             array_agg(rank) FILTER (WHERE n > 0 AND NOT harmless) AS ranks,
                             array_agg(n) FILTER (WHERE n > 0 AND NOT harmless) AS counts,
                             (SELECT "values" FROM harmful) AS places,
                             (SELECT upto || '{}' FROM harmful) AS upto, (SELECT area || '{}' FROM harmful) AS area) class)
               $ordered$ ELSE $equal$
               (SELECT (SELECT sum(greatest(count / size - share, 0)) FROM unnest(counts, shares) cell (count, share))
                FROM (SELECT sum(n) AS size, array_agg(n) FILTER (WHERE NOT harmless) AS counts,
                             array_agg(p) FILTER (WHERE NOT harmless) AS shares) class)
               $equal$ END),
           '<= 1e-9 +', 1, true, false, NULL
    FROM jsonb_to_record(rule) AS (t float8, ordered boolean)
    WHERE t IS NOT NULL
$$;

-- Enhanced beta-likeness: the largest (q - p) / p, where a value has the share q in the class.
-- No beta is enough where that is above -ln(p).
CREATE OR REPLACE FUNCTION pganon._model_likeness(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'beta-likeness', beta, $measure$
               CASE WHEN bool_or(n > 0 AND p = 0 AND NOT harmless)
                      OR max(n / (p * (1 - ln(p)))) FILTER (WHERE p > 0 AND NOT harmless) > sum(n) * (1 + 1e-9)
                    THEN float8 'Infinity'
                    ELSE greatest(max(n / p) FILTER (WHERE p > 0 AND NOT harmless) / sum(n) - 1, 0) END
           $measure$,
           '<= 1e-9 + (1 + 1e-9) *', float8 'Infinity', true, true, NULL
    FROM jsonb_to_record(rule) AS (beta float8)
    WHERE beta IS NOT NULL
$$;

-- Delta-disclosure privacy: the largest |ln(q / p)|, so a class needs every value of the table.
-- Harmless rows may be added to any class, so how rare a value may be is measured among the harmful rows.
CREATE OR REPLACE FUNCTION pganon._model_disclosure(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'delta-disclosure', disclosure, $measure$
               CASE WHEN count(n) FILTER (WHERE NOT harmless) = 0 THEN 0
                    WHEN bool_or(n > 0 AND p = 0 AND NOT harmless)
                      OR count(n) FILTER (WHERE NOT harmless) < (SELECT "values" FROM harmful) THEN float8 'Infinity'
                    ELSE greatest(
                        ln(max(n / p) FILTER (WHERE p > 0 AND NOT harmless) / sum(n)),
                        -ln(min(n / p) FILTER (WHERE p > 0 AND NOT harmless) * (SELECT share FROM harmful)
                            / sum(n) FILTER (WHERE NOT harmless))) END
           $measure$,
           '<', float8 'Infinity', true, true, NULL
    FROM jsonb_to_record(rule) AS (disclosure float8)
    WHERE disclosure IS NOT NULL
$$;

-- Every model that a rule asks for.
CREATE OR REPLACE FUNCTION pganon._models(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pganon._model_diversity(rule)
    UNION ALL SELECT * FROM pganon._model_recursive(rule)
    UNION ALL SELECT * FROM pganon._model_max_share(rule)
    UNION ALL SELECT * FROM pganon._model_likeness(rule)
    UNION ALL SELECT * FROM pganon._model_disclosure(rule)
    UNION ALL SELECT * FROM pganon._model_closeness(rule)
$$;

-- A WITH clause that ends in `cells`: one row for each value in each class. Values are told apart by their type's own
-- equality. With `uses_table` the cells are compared with the reference, or with the relation itself.
CREATE OR REPLACE FUNCTION pganon._cells(relation regclass, quasi text[], rule jsonb, uses_table boolean, reference regclass)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    printed record := pganon._printed(relation, quasi);
    reading record := pganon._reading(relation, rule);
    counted text := format($query$
        SELECT %3$s, value, CASE WHEN num_nulls(value) = 0 THEN count(*)::float8 END AS n,
               coalesce(%5$s, false) AS harmless, coalesce(%6$s, false) AS exempt
        FROM (SELECT %1$s, %4$s AS value FROM %2$s) r GROUP BY %3$s, value
    $query$, printed.columns, relation, printed.names, reading.value, reading.harmless, reading.exempt);
    whole text := 'SELECT value, n FROM counted';
BEGIN
    IF NOT uses_table THEN
        RETURN format('WITH cells AS (%s)', counted);
    END IF;
    IF reference IS NOT NULL THEN
        whole := format('SELECT value, 0 AS n FROM counted UNION ALL SELECT %s, count(*) FROM %s GROUP BY 1',
                        (pganon._reading(reference, rule)).value, reference);
    END IF;
    -- A value that the table lacks takes the rank of the next lower one. The join is on arrays because they compare
    -- by the type's own equality, which for an extension's type is not on this search path.
    RETURN format($query$
        WITH counted AS MATERIALIZED (%1$s),
        totals AS (
            SELECT value, sum(n)::float8 AS n, sum(n) > 0 AND NOT coalesce(%3$s, false) AS ranked
            FROM (%2$s) whole WHERE num_nulls(value) = 0 GROUP BY value
        ), shares AS MATERIALIZED (
            SELECT value, ranked, n / greatest(sum(n) OVER (), 1) AS p,
                   greatest(count(*) FILTER (WHERE ranked) OVER rising, 1)::int AS rank,
                   sum(n) FILTER (WHERE ranked) OVER rising / sum(n) FILTER (WHERE ranked) OVER () AS upto
            FROM totals WINDOW rising AS (ORDER BY value)
        ), harmful AS MATERIALIZED (
            SELECT count(*)::int AS "values", coalesce(sum(p), 0) AS share,
                   array_agg(upto ORDER BY rank) AS upto, 0::float8 || array_agg(area ORDER BY rank) AS area
            FROM (SELECT p, rank, upto, sum(upto) OVER (ORDER BY rank) AS area FROM shares WHERE ranked) running
        ), cells AS (
            SELECT counted.*, p, rank FROM counted LEFT JOIN shares ON ARRAY[counted.value] = ARRAY[shares.value]
        )
    $query$, counted, whole, reading.harmless);
END $$;

-- A row for each model that a rule asks for, with the figure of the worst class. Models that count the same cells
-- share one pass. `reference` is the whole table, where the relation is only a part of it.
CREATE OR REPLACE FUNCTION pganon.check_column(relation regclass, quasi text[], rule jsonb, reference regclass DEFAULT NULL)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off SET enable_nestloop = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    is_number boolean := pganon._is_number(relation, rule ->> 'column');
    pass record;
BEGIN
    rule := jsonb_build_object('ordered', is_number) || jsonb_strip_nulls(rule);
    FOR pass IN
        SELECT banded, bool_or(uses_table) AS uses_table,
               string_agg(format('CASE WHEN count(n) > 0 THEN %s ELSE %L::float8 END AS m%s', measure, valueless, place), ', ') AS measures,
               string_agg(format('coalesce(%s(m%s), %L) AS m%2$s', CASE comparison WHEN '>=' THEN 'min' ELSE 'max' END, place, valueless), ', ') AS worst,
               string_agg(format('(%L, %L::float8, m%s, m%3$s %s %2$L::float8, %L)',
                                 model.check_name, model.required, place, comparison, model.detail), ', ' ORDER BY place) AS verdicts
        FROM pganon._models(rule) WITH ORDINALITY
                 AS model (check_name, required, measure, comparison, valueless, uses_table, uses_bands, detail, place),
             LATERAL (SELECT uses_bands AND rule ? 'edges' AS banded) counting
        GROUP BY banded ORDER BY banded DESC
    LOOP
        -- A figure that passes by being infinite says that every value is harmless, and is left out.
        RETURN QUERY EXECUTE format($query$
            %s
            SELECT name, $1, required, CASE WHEN figure < 'Infinity' OR NOT passed THEN figure END, passed, nullif(concat_ws(', ', detail, $2), '')
            FROM (SELECT %s FROM (SELECT %s FROM cells GROUP BY %s) classes) worst,
                 LATERAL (VALUES %s) verdict (name, required, figure, passed, detail)
        $query$, pganon._cells(relation, quasi, CASE WHEN pass.banded THEN rule ELSE rule - 'edges' END, pass.uses_table, reference),
        pass.worst, pass.measures, (pganon._printed(relation, quasi)).names, pass.verdicts)
        USING rule ->> 'column', nullif(concat_ws(', ',
            CASE WHEN pass.banded THEN format('over %s bands', jsonb_array_length(rule -> 'edges') + 1) END,
            CASE WHEN rule -> 'harmless' ->> 0 IS NOT NULL THEN 'harmless values apart' END), '');
    END LOOP;
END $$;

-- The same for a list of rules.
CREATE OR REPLACE FUNCTION pganon._check_sensitive(
    relation regclass, quasi text[], sensitive jsonb, reference regclass DEFAULT NULL
) RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT checked.* FROM jsonb_array_elements(sensitive) rule, pganon.check_column(relation, quasi, rule, reference) checked
$$;

-- Confirms that each value which a rule exempts from max_share fills over half of the rows that have a value.
CREATE OR REPLACE FUNCTION pganon._check_exempt(relation regclass, sensitive jsonb)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    rule jsonb;
    reading record;
BEGIN
    check_name := 'exempt value is the majority';
    required := 0.5;
    FOR rule IN SELECT each FROM jsonb_array_elements(sensitive) each WHERE each -> 'exempt' ->> 0 IS NOT NULL LOOP
        column_name := rule ->> 'column';
        reading := pganon._reading(relation, rule);
        EXECUTE format('SELECT count(*) FILTER (WHERE %s) / greatest(count(value), 1)::float8 FROM (SELECT %s AS value FROM %s) r',
                       reading.exempt, reading.value, relation)
        INTO achieved;
        passed := achieved > required AND jsonb_array_length(rule -> 'exempt') = 1;
        RETURN NEXT;
    END LOOP;
END $$;

-- The figure of the one model that `asked` names.
CREATE OR REPLACE FUNCTION pganon._achieved(
    relation regclass, quasi text[], sensitive text, edges float8[], missing text[], asked jsonb
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
    SELECT achieved
    FROM pganon.check_column(relation, quasi, asked || jsonb_build_object('column', sensitive, 'edges', edges, 'missing', missing))
$$;

-- Distinct l-diversity: the fewest different values in a class.
CREATE OR REPLACE FUNCTION pganon.l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS bigint LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._achieved(relation, quasi, sensitive, edges, missing, '{"l": 2, "diversity": "distinct"}')::bigint
$$;

-- Entropy l-diversity: e to the power of the lowest entropy.
CREATE OR REPLACE FUNCTION pganon.entropy_l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._achieved(relation, quasi, sensitive, edges, missing, '{"l": 2, "diversity": "entropy"}')
$$;

-- Frequency l-diversity: no value fills more than 1/l of a class.
CREATE OR REPLACE FUNCTION pganon.frequency_l_diversity(
    relation regclass, quasi text[], sensitive text, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._achieved(relation, quasi, sensitive, edges, missing, '{"l": 2, "diversity": "frequency"}')
$$;

-- Recursive (c, l)-diversity holds for every c above the result. At l = 1 the top count is set against the whole class.
CREATE OR REPLACE FUNCTION pganon.recursive_c(
    relation regclass, quasi text[], sensitive text, l integer, edges float8[] DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN l > 1 THEN pganon._achieved(relation, quasi, sensitive, edges, missing,
                                         jsonb_build_object('l', l, 'diversity', 'recursive', 'c', 1))
        ELSE coalesce(1 / nullif(pganon.frequency_l_diversity(relation, quasi, sensitive, edges, missing), 0), 'Infinity')
    END
$$;

-- t-closeness: the largest earth mover's distance from a class to the table. Numbers use the ordered distance
-- unless told otherwise. NULL counts for nothing, and a class of only NULLs is at distance 1.
CREATE OR REPLACE FUNCTION pganon.t_closeness(
    relation regclass, quasi text[], sensitive text, ordered boolean DEFAULT NULL, missing text[] DEFAULT NULL
) RETURNS float8 LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._achieved(relation, quasi, sensitive, NULL, missing, jsonb_build_object('t', 1, 'ordered', ordered))
$$;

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
