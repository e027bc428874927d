-- People with several rows. The relation has the columns pganon_person and pganon_cohort, and the sensitive columns,
-- which are NULL where withheld. Like the privacy models, these checks share no logic with the engine.

-- A WITH clause with three tables, in which a value is a number that follows its type's own equality. They cover
-- the cohorts of the people who have several rows, one of them in a cohort from `from_cohort` on.
--   shown   a row that has a value: person, cohort, value, harmless
--   cells   the rows of each value in each cohort: cohort, value, harmless, n
--   owned   the rows of each value that one person has in a cohort: person, cohort, value, harmless, n
CREATE OR REPLACE FUNCTION pganon._owned_values(relation regclass, rule jsonb, from_cohort integer)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        WITH several AS (
            SELECT pganon_person FROM %1$s GROUP BY 1 HAVING count(*) > 1 AND max(pganon_cohort) >= %4$s
        ), shown AS MATERIALIZED (
            SELECT person, cohort, dense_rank() OVER (ORDER BY value) AS value, coalesce(%3$s, false) AS harmless
            FROM (SELECT pganon_person AS person, pganon_cohort AS cohort, %2$s AS value FROM %1$s) r
            WHERE cohort IN (SELECT pganon_cohort FROM %1$s JOIN several USING (pganon_person)) AND num_nulls(value) = 0
        ), cells AS (
            SELECT cohort, value, harmless, count(*) AS n FROM shown GROUP BY cohort, value, harmless
        ), owned AS (
            SELECT person, cohort, value, harmless, count(*) AS n
            FROM shown WHERE person IS NOT NULL GROUP BY person, cohort, value, harmless
        )
    $query$, relation, reading.value, reading.harmless, from_cohort)
    FROM pganon._reading(relation, rule) reading
$$;

-- A reader is told that some rows of a person share a value, and keeps the values that each of their cohorts holds at
-- least as often as it holds those rows. This is the fewest that remain, or NULL if nobody repeats a harmful value.
CREATE OR REPLACE FUNCTION pganon._fewest_shared_values(relation regclass, rule jsonb, from_cohort integer)
RETURNS bigint LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off SET enable_nestloop = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    fewest bigint;
BEGIN
    EXECUTE pganon._owned_values(relation, rule, from_cohort) || $query$
        , repeats AS (
            SELECT * FROM (
                SELECT *, sum(n) OVER whole AS total, count(*) OVER whole AS cohorts, max(cohort) OVER whole AS latest
                FROM owned WHERE NOT harmless WINDOW whole AS (PARTITION BY person, value)
            ) counted WHERE total > 1 AND latest >= $1
        ), shared AS (
            SELECT repeats.person, repeats.value
            FROM repeats JOIN cells ON cells.cohort = repeats.cohort AND cells.n >= repeats.n
            GROUP BY repeats.person, repeats.value, repeats.cohorts, cells.value
            HAVING count(*) = repeats.cohorts
        )
        SELECT min(remaining) FROM (SELECT count(*) AS remaining FROM shared GROUP BY person, value) each
    $query$ INTO fewest USING from_cohort;
    RETURN fewest;
END $$;

-- Whoever owns two of the rows (flu, flu, cold) has had flu. This counts the cohorts in which someone has several rows,
-- and more than are left without the commonest harmful value.
CREATE OR REPLACE FUNCTION pganon._crowded_cohorts(relation regclass, rule jsonb, from_cohort integer)
RETURNS bigint LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off SET enable_nestloop = off
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    crowded bigint;
BEGIN
    EXECUTE pganon._owned_values(relation, rule, from_cohort) || $query$
        , crowds AS (
            SELECT cohort, count(*) AS n FROM shown
            WHERE person IS NOT NULL AND cohort >= $1 GROUP BY cohort, person HAVING count(*) > 1
        ), others AS (
            SELECT cohort, sum(n) - coalesce(max(n) FILTER (WHERE NOT harmless), 0) AS n
            FROM cells WHERE cohort IN (SELECT cohort FROM crowds) GROUP BY cohort
        )
        SELECT count(DISTINCT cohort) FROM crowds JOIN others USING (cohort) WHERE crowds.n > others.n
    $query$ INTO crowded USING from_cohort;
    RETURN crowded;
END $$;

-- Both checks, for each rule with an l above 1. They judge the cohorts from `from_cohort` on, and each repeat that has a
-- row in one of those together with its earlier cohorts.
CREATE OR REPLACE FUNCTION pganon._check_repeats(relation regclass, sensitive jsonb, from_cohort integer DEFAULT 0)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule jsonb;
BEGIN
    FOR rule IN SELECT each FROM jsonb_array_elements(sensitive) each WHERE (each ->> 'l')::integer > 1 LOOP
        column_name := rule ->> 'column';

        check_name := 'values shared by a person''s repeats';
        required := rule ->> 'l';
        achieved := pganon._fewest_shared_values(relation, rule, coalesce(from_cohort, 0));
        passed := achieved IS NULL OR achieved >= required;
        detail := CASE WHEN achieved IS NULL THEN 'no new row repeats a value' END;
        RETURN NEXT;

        check_name := 'cohorts that one person crowds';
        required := 0;
        achieved := pganon._crowded_cohorts(relation, rule, coalesce(from_cohort, 0));
        passed := achieved = 0;
        detail := NULL;
        RETURN NEXT;
    END LOOP;
END $$;
