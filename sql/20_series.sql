-- The rules of a series, checked from the ledgers of two releases in a row.

-- A row's state is 0 if it may be shown, 1 if it is held back as cover, and 2 if it has left under cover.
DROP FUNCTION IF EXISTS pganon._ledger;  -- replacing cannot change a function's columns
CREATE FUNCTION pganon._ledger(of_release bigint)
RETURNS TABLE (key bigint, class integer, shown boolean, origin integer, state smallint)
LANGUAGE sql STABLE AS $$  -- no SET clause, so that it is inlined; its callers pin the search path
    SELECT unnest(keys), unnest(classes), unnest(shown), unnest(origins), unnest(states)
    FROM (SELECT * FROM pganon.ledger_rows WHERE release = of_release ORDER BY chunk) chunks
$$;

CREATE OR REPLACE AGGREGATE pganon._joined(anycompatiblearray) (SFUNC = array_cat, STYPE = anycompatiblearray);

CREATE OR REPLACE FUNCTION pganon._check_series(previous bigint, latest bigint, k integer)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
    WITH before AS MATERIALIZED (
        SELECT pganon._joined(keys) AS keys, pganon._joined(classes) AS classes, pganon._joined(shown) AS shown,
               pganon._joined(origins) AS origins, pganon._joined(states) AS states,
               sum(cardinality(array_remove(classes, -1))) AS released
        FROM (SELECT * FROM pganon.ledger_rows WHERE release = previous ORDER BY chunk) chunks
    ), moves AS MATERIALIZED (
        -- The keys are in order, so a binary search joins the ledgers. Were they not, rows would count as forgotten.
        SELECT nullif((SELECT classes FROM before)[place], -1) AS old_class, (SELECT origins FROM before)[place] AS old_origin,
               (SELECT shown FROM before)[place] AS was_shown, (SELECT states FROM before)[place] AS old_state,
               class AS new_class, origin, shown, state, count(*) AS size
        FROM (
            SELECT *, CASE WHEN (SELECT keys FROM before)[nearest] = key THEN nearest END AS place
            FROM (SELECT *, width_bucket(key, (SELECT keys FROM before)) AS nearest FROM pganon._ledger(latest) OFFSET 0) searched
            WHERE class >= 0 OFFSET 0
        ) placed
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    ), uncovered AS (
        SELECT FROM moves WHERE old_origin >= 0 GROUP BY old_origin
        -- Too few are left, and fewer were held back than vanished otherwise.
        HAVING sum(size) FILTER (WHERE shown) < k
               AND sum(CASE WHEN old_state = 0 AND state = 1 THEN -size WHEN was_shown THEN size END) FILTER (WHERE NOT shown) > 0
            -- Some came back from under cover, and some did not.
            OR bool_or(shown AND old_state <> 0) AND NOT bool_and(shown)
            OR bool_or(shown AND (origin <> old_origin OR state <> 0))
    ), changes AS MATERIALIZED (
        SELECT DISTINCT cell.*
        FROM (SELECT DISTINCT old_class, new_class FROM moves) pairs
        JOIN pganon.ledger_class old ON (old.release, old.class) = (previous, old_class)
        JOIN pganon.ledger_class new ON (new.release, new.class) = (latest, new_class),
        unnest(old.labels, old.lows, old.highs, new.labels, new.lows, new.highs) WITH ORDINALITY
            AS cell (old_label, old_low, old_high, new_label, new_low, new_high, position)
        WHERE old.labels <> new.labels AND old_label IS DISTINCT FROM new_label AND new_label IS DISTINCT FROM '*'
    ), leaves AS MATERIALIZED (
        SELECT release, position, label, unnest(leaves) AS leaf FROM pganon.ledger_label WHERE release IN (previous, latest)
    ), narrowed AS (
        SELECT position FROM changes
        WHERE old_label IS NULL OR new_label IS NULL OR old_label = '*'
           OR (position NOT IN (SELECT position FROM pganon.ledger_label WHERE release = latest)
               AND NOT (new_low::numeric <= old_low::numeric AND old_high::numeric <= new_high::numeric))
        UNION ALL
        -- On a tree, the new label must stand for every value that the old one did and the hierarchy still has.
        SELECT position FROM changes
        JOIN (SELECT position, label AS old_label, leaf FROM leaves WHERE release = previous) old USING (position, old_label)
        JOIN (SELECT position, leaf FROM leaves WHERE release = latest AND label = '*') still_known USING (position, leaf)
        WHERE NOT EXISTS (
            SELECT FROM leaves new
            WHERE (new.release, new.position, new.label, new.leaf) = (latest, changes.position, new_label, old.leaf)
        )
    )
    SELECT 'labels only widen', NULL, NULL::float8, NULL::float8, count(*) = 0,
           CASE WHEN count(*) > 0 THEN 'some labels no longer contain those of the release before' END
    FROM narrowed
    UNION ALL
    SELECT 'newcomers arrive in groups', NULL, k, min(size), coalesce(min(size) >= k, true), NULL
    FROM (SELECT sum(size) AS size FROM moves WHERE old_class IS NULL AND shown GROUP BY new_class, origin) arrivals
    UNION ALL
    SELECT 'departures are covered', NULL, NULL, NULL, count(*) = 0,
           CASE WHEN count(*) > 0 THEN 'rows that left can be told from those that stayed' END
    FROM uncovered
    UNION ALL
    SELECT 'no row is forgotten', NULL, NULL, NULL, is_whole, CASE WHEN NOT is_whole THEN 'the ledger has lost rows' END
    FROM (SELECT coalesce(sum(size) = (SELECT released FROM before), false) AS is_whole FROM moves WHERE old_class IS NOT NULL) rows
$$;

-- A row that the ledger had lost would be grouped anew next time.
CREATE OR REPLACE FUNCTION pganon._check_ledger(of_release bigint)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT 'ledger is whole', NULL, NULL::float8, NULL::float8, count(*) = 0,
           CASE WHEN count(*) > 0 THEN 'its rows do not add up to its classes' END
    FROM (SELECT class, count(*) AS size FROM pganon._ledger(of_release) WHERE shown GROUP BY class) listed
    FULL JOIN (SELECT class, size FROM pganon.ledger_class WHERE release = of_release AND size > 0) kept USING (class)
    WHERE listed.size IS DISTINCT FROM kept.size
$$;
