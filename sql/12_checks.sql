-- Running the privacy models on any table or view. These functions never trust a class number: they group what
-- readers see. They create nothing, so they run in a read-only session.
--
-- A rule is what the policy asks of one sensitive column, as JSON. Every key but "column" may be absent or null:
-- {"column", "missing", "harmless", "edges", "l", "diversity", "c", "max_share", "exempt", "t", "ordered", "beta", "disclosure"}

-- Classes that hold the same values as often get the same figures, so one can stand for them all. `classed` is a query
-- for a class's number, q1, and a value. The result is the same query without the classes that repeat another's values,
-- which are known by 64 bits of hash. Sorting so many small classes takes less memory than a hash table.
CREATE OR REPLACE FUNCTION pganon._one_of_each(classed text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        SELECT * FROM (%1$s) classed WHERE q1 IN (
            SELECT min(q1) FROM (
                SELECT q1, count(*) AS size, sum((hash >> 32)::int) AS high, sum((hash << 32 >> 32)::int) AS low
                FROM (SELECT q1, hashtextextended(value::text COLLATE "C", 0) AS hash FROM (%1$s) classed ORDER BY q1) sorted
                GROUP BY q1
            ) hashed GROUP BY size, low, high
        )
    $query$, classed)
$$;

-- A WITH clause that ends in `cells`: one row for each value in each class. Values are told apart by their type's own
-- equality. With `uses_table` the cells are compared with the reference, or with the relation itself.
-- _check_classes explains the other parameters.
CREATE OR REPLACE FUNCTION pganon._cells(
    relation regclass, source text, columns text, names text, rule jsonb, uses_table boolean, reference regclass, are_small boolean
) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reading record := pganon._reading(relation, rule);
    classed text := format('SELECT %s, %s AS value FROM %s', columns, reading.value, source);
    counted text := format($query$
        SELECT %2$s, value, CASE WHEN num_nulls(value) = 0 THEN count(*)::float8 END AS n,
               coalesce(%3$s, false) AS harmless, coalesce(%4$s, false) AS exempt
        FROM (%1$s) r GROUP BY %2$s, value
    $query$, CASE WHEN are_small THEN pganon._one_of_each(classed) ELSE classed END, names, reading.harmless, reading.exempt);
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
-- share one pass.
--   relation        has the rule's column, in its type
--   source          what to put after FROM: the relation, or a join that has the same rows
--   columns, names  what tells the classes apart, as _printed gives it
--   reference       the whole table, where the relation is only a part of it
--   are_small       whether many classes are likely to hold the same values; they must be numbered, and have a reference
CREATE OR REPLACE FUNCTION pganon._check_classes(
    relation regclass, source text, columns text, names text, rule jsonb, reference regclass DEFAULT NULL, are_small boolean DEFAULT false
) RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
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
               string_agg(format('(%L, %L::float8, m%s, m%3$s %s %2$L::float8, %5$L)',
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
        $query$, pganon._cells(relation, source, columns, names, CASE WHEN pass.banded THEN rule ELSE rule - 'edges' END,
                               pass.uses_table, reference, are_small),
        pass.worst, pass.measures, names, pass.verdicts)
        USING rule ->> 'column', nullif(concat_ws(', ',
            CASE WHEN pass.banded THEN format('over %s bands', jsonb_array_length(rule -> 'edges') + 1) END,
            CASE WHEN rule -> 'harmless' ->> 0 IS NOT NULL THEN 'harmless values apart' END), '');
    END LOOP;
END $$;

-- The same for the classes that some quasi-identifiers make.
CREATE OR REPLACE FUNCTION pganon.check_column(relation regclass, quasi text[], rule jsonb, reference regclass DEFAULT NULL)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT checked.*
    FROM pganon._printed(relation, quasi), pganon._check_classes(relation, relation::text, columns, names, rule, reference) checked
$$;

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
