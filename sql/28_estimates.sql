-- The checks of a release's estimates. Their table has a private column, pganon_class, with each row's class.

-- Sets each class of the estimates beside the same class as readers see it in the release. The two must have as many
-- rows, with the same sensitive and kept values, and every estimated number and date must lie within the bounds.
-- A column of `bounded` that has no label is the survey weight, which is its own bound on both sides.
CREATE OR REPLACE FUNCTION pganon._compare_estimates(
    estimates regclass, relation regclass, of_release bigint, labelled text[], bounded text[], unchanged text[]
) RETURNS TABLE (unlike bigint, outside bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET enable_nestloop = off SET enable_sort = off AS $$
DECLARE
    labels text := (SELECT string_agg(format('r.%I COLLATE "C"', name), ', ') FROM unnest(labelled) name);
    -- A sum of hashes is the same for the same rows in any order.
    digest text := format(
        'hashtext(ROW(%s)::text COLLATE "C")', (SELECT string_agg(format('r.%I', name), ', ') FROM unnest(unchanged) name)
    );
    store text := (SELECT 'pganon.release_' || r.store FROM pganon.release r WHERE id = of_release);
    shown text;
    bounds text;
    extremes text;
    is_outside text;
BEGIN
    IF pganon._is_ours(relation, to_regclass(store)) THEN
        -- The rows of a store are much faster to count before they are joined to their labels.
        shown := format(
            'SELECT * FROM (SELECT pganon_group, count(*) AS pganon_size, sum(%s) AS pganon_digest FROM %s_rows r GROUP BY 1) r
             JOIN %2$s_labels USING (pganon_group)', digest, store
        );
    ELSE
        shown := format('SELECT *, 1 AS pganon_size, %s AS pganon_digest FROM %s r', digest, relation);
    END IF;
    SELECT string_agg(format(', max(r.%I) AS low%s, min(r.%I) AS high%2$s', low, n, high), ''),
           string_agg(format(', min(r.%I) AS low%s, max(r.%1$I) AS high%2$s', name, n), ''),
           string_agg(format(' OR drawn.low%s < shown.low%1$s OR drawn.high%1$s > shown.high%1$s', n), '')
    INTO bounds, extremes, is_outside
    FROM unnest(bounded) WITH ORDINALITY AS listed (name, n),
         concat(name, CASE WHEN name = ANY (labelled) THEN '_low' END) low,
         concat(name, CASE WHEN name = ANY (labelled) THEN '_high' END) high;

    RETURN QUERY EXECUTE format($query$
        SELECT count(*) FILTER (WHERE (shown.size, shown.digest) IS DISTINCT FROM (drawn.size, drawn.digest)),
               count(*) FILTER (WHERE false %7$s)
        FROM (
            SELECT ARRAY[%3$s] AS labels, sum(pganon_size) AS size, sum(pganon_digest) AS digest %5$s
            FROM (%2$s) r GROUP BY %3$s
        ) shown
        LEFT JOIN (SELECT labels, class FROM pganon.ledger_class WHERE release = $1) kept
            ON kept.labels COLLATE "C" = shown.labels
        FULL JOIN (SELECT r.pganon_class, count(*) AS size, sum(%4$s) AS digest %6$s FROM %1$s r GROUP BY 1) drawn
            ON drawn.pganon_class = kept.class
    $query$, estimates, shown, labels, digest, bounds, extremes, is_outside)
    USING of_release;
END $$;

-- How many different estimates are not inside their label, apart from numbers and dates that miss its bounds.
CREATE OR REPLACE FUNCTION pganon._stray_estimates(estimates regclass, of_release bigint, labelled text[], bounded text[])
RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_sort = off SET IntervalStyle = postgres AS $$
DECLARE
    printed text;
    cells text;
    strays bigint;
BEGIN
    -- Of a number or date, this asks only whether it is NULL exactly when its label is.
    SELECT string_agg(format('e.%I%s AS e%s', name, CASE WHEN is_bounded THEN ' IS NULL' ELSE '::text COLLATE "C"' END, n), ', '),
           string_agg(format('(%s, labels[%1$s] COLLATE "C", %s, %L::bool)', n, estimate, typcategory = 'S'), ', ')
    INTO printed, cells
    FROM unnest(labelled) WITH ORDINALITY AS listed (name, n)
    JOIN pg_attribute ON (attrelid, attname) = (estimates, name) JOIN pg_type type ON type.oid = atttypid,
    LATERAL (SELECT name = ANY (bounded) AS is_bounded) kind,
    format(CASE WHEN is_bounded THEN 'CASE WHEN NOT e%1$s THEN concat(labels[%1$s]) END' ELSE 'e%s' END, n) estimate;

    EXECUTE format($query$
        WITH leaf AS MATERIALIZED (
            SELECT position AS n, label COLLATE "C", unnest(leaves) COLLATE "C" AS value
            FROM pganon.ledger_label WHERE release = $1 AND label <> '*'
        ), pair AS (
            SELECT DISTINCT cell.*
            FROM (SELECT DISTINCT e.pganon_class AS class, %2$s FROM %1$s e) drawn
            JOIN pganon.ledger_class USING (class),
            LATERAL (VALUES %3$s) AS cell (n, label, estimate, holds_labels)
            WHERE release = $1 AND cell.estimate IS DISTINCT FROM cell.label AND cell.label IS DISTINCT FROM '*'
        ), inside AS (
            -- One of the label's values.
            SELECT n, label, value AS estimate FROM leaf
            UNION ALL
            -- A group, all of whose values are the label's.
            SELECT pair.n, pair.label, pair.estimate
            FROM pair JOIN leaf own ON (own.n, own.label) = (pair.n, pair.estimate)
            LEFT JOIN leaf ON (leaf.n, leaf.label, leaf.value) = (pair.n, pair.label, own.value)
            GROUP BY 1, 2, 3 HAVING count(leaf.value) = count(*)
            UNION ALL
            -- NULL, where a group stands in for rare values and the type cannot hold its name.
            SELECT n, label, NULL FROM pair WHERE NOT holds_labels AND (n, label) IN (SELECT n, label FROM leaf WHERE value <> label)
        )
        SELECT count(*) FROM (SELECT n, label, estimate FROM pair EXCEPT TABLE inside) stray
    $query$, estimates, printed, cells)
    INTO strays USING of_release;
    RETURN strays;
END $$;

-- Everything that must hold of the estimates before they are committed. `relation` is the release that they are of.
CREATE OR REPLACE FUNCTION pganon._check_estimates(estimates regclass, relation regclass, of_release bigint)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    wanted record;
    bounded text[];
    unchanged text[];
    compared record;
BEGIN
    SELECT w.* INTO STRICT wanted
    FROM pganon.release, jsonb_to_record(requirement) AS w (columns text[], quasi text[], labelled text[], weight text)
    WHERE id = of_release;
    unchanged := ARRAY(SELECT name FROM unnest(wanted.columns) name WHERE name <> ALL (wanted.quasi));
    bounded := ARRAY(
        SELECT name FROM unnest(wanted.labelled) name
        WHERE name || '_low' = ANY (wanted.quasi) AND name || '_low' <> ALL (wanted.labelled)
    );

    check_name := 'estimates are the release''s rows';
    passed := ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = estimates AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
        = ARRAY(SELECT name FROM unnest(wanted.columns) name WHERE name = ANY (wanted.labelled || unchanged || wanted.weight)) || 'pganon_class'::text;
    IF NOT passed THEN
        detail := 'a column was added, dropped or renamed';
        RETURN NEXT;
        RETURN;
    END IF;
    SELECT * INTO compared FROM pganon._compare_estimates(
        estimates, relation, of_release, wanted.labelled, array_remove(bounded || wanted.weight, NULL), unchanged
    );
    passed := compared.unlike = 0;
    detail := CASE WHEN NOT passed THEN 'rows were added, removed or changed' END;
    RETURN NEXT;

    check_name := 'estimates are inside their labels';
    passed := compared.outside = 0 AND pganon._stray_estimates(estimates, of_release, wanted.labelled, bounded) = 0;
    detail := CASE WHEN NOT passed THEN 'an estimate lies outside its label' END;
    RETURN NEXT;
END $$;

-- The checks of a published release's estimates, or no row if it has none.
CREATE OR REPLACE FUNCTION pganon._verify_estimates(release_name text)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    published pganon.publication := (SELECT p FROM pganon.publication p WHERE name = release_name);
    estimates pganon.publication := (
        SELECT p FROM pganon.publication p WHERE part_of = release_name AND name = release_name || '_estimated'
    );
    storage regclass := to_regclass(estimates.storage);
BEGIN
    IF estimates.name IS NULL THEN
        RETURN;
    END IF;
    IF pganon._is_ours(to_regclass(estimates.relation), storage) THEN
        RETURN QUERY SELECT * FROM pganon._check_estimates(storage, to_regclass(published.relation), published.release);
    ELSE
        RETURN QUERY SELECT 'estimates are in place', NULL, NULL::float8, NULL::float8, false,
                            format('%s is gone, or is no longer what pg-anon wrote', estimates.relation);
    END IF;
END $$;
