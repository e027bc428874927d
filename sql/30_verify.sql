-- The checks of one release.

-- The tables and views that a view reads directly.
CREATE OR REPLACE FUNCTION pganon._read_by(view regclass) RETURNS regclass[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(DISTINCT refobjid::regclass)
    FROM pg_rewrite rule JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, rule.oid)
    WHERE ev_class = view AND refclassid = 'pg_class'::regclass AND refobjid <> view
$$;

-- Is this the storage that pg-anon made, or a view over nothing else? Storage is a table, or a view that joins two.
CREATE OR REPLACE FUNCTION pganon._is_ours(relation regclass, storage regclass) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(relation = storage OR pganon._read_by(relation) = ARRAY[storage], false) AND (
        SELECT bool_and(EXISTS (SELECT FROM pg_constraint WHERE conrelid = stored AND conname = 'written_by_pg_anon'))
        FROM unnest(CASE WHEN storage::text LIKE 'pganon.%' THEN coalesce(pganon._read_by(storage), ARRAY[storage])
                         ELSE ARRAY[storage] END) stored
    )
$$;

-- A release's name, and those of everything that is made from it: its audiences, its estimates, and theirs.
CREATE OR REPLACE FUNCTION pganon._with_parts(release_name text) RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT name FROM pganon.publication
    WHERE release_name IN (name, part_of) OR part_of IN (SELECT name FROM pganon.publication WHERE part_of = release_name)
$$;

-- Is a relation nothing but the join of a store's rows and labels? The checks can then group the labels, which are few,
-- and count the rows by number. Two queries that have the same plan give the same rows.
CREATE OR REPLACE FUNCTION pganon._is_plain_join(relation regclass, store bigint, columns text[]) RETURNS boolean
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$  -- A stable function may not run EXPLAIN.
DECLARE
    explain text := format('EXPLAIN (VERBOSE, COSTS off, FORMAT json) SELECT %s FROM ',
                           (SELECT string_agg(quote_ident(name), ', ') FROM unnest(columns) name));
    shown jsonb;
    stored jsonb;
BEGIN
    IF store IS NULL OR (SELECT relkind <> 'v' FROM pg_class WHERE oid = relation) THEN
        RETURN false;
    END IF;
    EXECUTE explain || relation INTO shown;
    EXECUTE explain || format('pganon.release_%s_rows JOIN pganon.release_%1$s_labels USING (pganon_group)', store) INTO stored;
    RETURN shown -> 0 -> 'Plan' = stored -> 0 -> 'Plan';
EXCEPTION WHEN undefined_column OR ambiguous_column THEN
    RETURN false;
END $$;

-- Gives one number to the groups whose labels print alike. The low ROWS has a join hash these, and not the stored rows.
CREATE OR REPLACE FUNCTION pganon._number_classes(labels regclass, quasi text[])
RETURNS TABLE (pganon_group integer, pganon_class integer)
LANGUAGE plpgsql STABLE ROWS 100 SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET enable_sort = off AS $$
DECLARE
    printed record := pganon._printed(labels, quasi);
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT unnest(array_agg(pganon_group)), min(pganon_group) FROM (SELECT pganon_group, %s FROM %s) r GROUP BY %s',
        printed.columns, labels, printed.names
    );
END $$;

-- Groups what readers see, and sets each class beside the ledger's, which knows its size and its people.
-- `store` is NULL unless the relation is its plain join.
DROP FUNCTION IF EXISTS pganon._classes;  -- Replacing cannot change a signature.
CREATE FUNCTION pganon._classes(relation regclass, store bigint, of_release bigint, quasi text[], labelled text[])
RETURNS TABLE (classes bigint, smallest bigint, fewest_people bigint, unlike_ledger bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET enable_nestloop = off SET enable_sort = off AS $$  -- past work_mem the planner would sort, which is far slower
DECLARE
    printed record := pganon._printed(relation, quasi);
    counted text := CASE WHEN store IS NULL THEN format('SELECT %s, 1 AS size FROM %s', printed.columns, relation) ELSE format(
        'SELECT %s, pganon_size AS size FROM pganon.release_%s_labels
         JOIN (SELECT pganon_group, count(*)::int AS pganon_size FROM pganon.release_%2$s_rows GROUP BY 1) sizes USING (pganon_group)',
        printed.columns, store
    ) END;
BEGIN
    RETURN QUERY EXECUTE format($query$
        SELECT count(shown.size), coalesce(min(shown.size), 0), coalesce(min(coalesce(people, 0)), 0),
               count(*) FILTER (WHERE shown.size IS DISTINCT FROM kept.size)
        FROM (SELECT ARRAY[%3$s] AS labels, sum(size) AS size FROM (%1$s) r GROUP BY %2$s) shown
        LEFT JOIN (
            SELECT labels, size, people
            FROM pganon.ledger_class
            LEFT JOIN (
                SELECT class, (SELECT count(DISTINCT person) FROM unnest(people) person) AS people
                FROM pganon.ledger_people WHERE release = $1
            ) counted USING (class)
            WHERE release = $1
        ) kept USING (labels)
    $query$, counted, printed.names,
    (SELECT string_agg('q' || array_position(quasi, name), ', ') FROM unnest(labelled) name))
    USING of_release;
END $$;

-- Everything that must hold before a release is committed.
CREATE OR REPLACE FUNCTION pganon._check_release(relation regclass, of_release bigint)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    this pganon.release := (SELECT r FROM pganon.release r WHERE id = of_release);
    wanted record;
    found_classes record;
    as_written boolean;
    store bigint;
BEGIN
    SELECT w.* INTO STRICT wanted
    FROM pganon.release, jsonb_to_record(requirement) AS w (
        k integer, columns text[], quasi text[], labelled text[], person text, sensitive jsonb
    ) WHERE id = of_release;

    as_written := wanted.columns = ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    );
    RETURN QUERY SELECT 'columns are the policy''s', NULL, NULL::float8, NULL::float8, as_written,
                        CASE WHEN NOT as_written THEN 'a column was added, dropped or renamed' END;
    IF NOT as_written THEN
        RETURN;
    END IF;

    store := CASE WHEN pganon._is_plain_join(relation, this.store, wanted.columns) THEN this.store END;
    SELECT * INTO found_classes FROM pganon._classes(relation, store, of_release, wanted.quasi, wanted.labelled);
    achieved := least(found_classes.smallest, CASE WHEN wanted.person IS NOT NULL THEN found_classes.fewest_people END);
    RETURN QUERY SELECT 'k-anonymity', wanted.person, wanted.k::float8, achieved, achieved >= wanted.k,
                        format('%s classes', found_classes.classes);
    IF store IS NULL THEN
        RETURN QUERY SELECT * FROM pganon._check_sensitive(relation, wanted.quasi, wanted.sensitive);
    ELSE
        RETURN QUERY SELECT c.* FROM jsonb_array_elements(wanted.sensitive) rule, pganon._check_classes(relation, format(
            'pganon.release_%s_rows JOIN pganon._number_classes(''pganon.release_%1$s_labels'', %L) USING (pganon_group)', store, wanted.quasi
        ), 'pganon_class AS q1', 'q1', rule) c;
    END IF;

    as_written := found_classes.unlike_ledger = 0
        AND found_classes.classes = (SELECT count(*) FROM pganon.ledger_class WHERE release = of_release AND size > 0);
    RETURN QUERY SELECT 'classes are as written', NULL, NULL::float8, NULL::float8, as_written,
                        CASE WHEN NOT as_written THEN 'rows were added, removed or relabelled' END;
    RETURN QUERY SELECT * FROM pganon._check_means(this, relation);
    IF this.made_from IS NULL THEN
        RETURN QUERY SELECT * FROM pganon._check_series(of_release);
    ELSE
        RETURN QUERY SELECT * FROM pganon._check_audience(this, relation);
    END IF;
END $$;

-- Two series over the same rows can be intersected. Only --fresh lets that happen, so it is named and not refused.
CREATE OR REPLACE FUNCTION pganon._name_overlaps(release_name text)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'overlapping series', NULL, NULL::float8, NULL::float8, true,
           format('a reader of both this and "%s" can intersect their classes', other.name)
    FROM pganon.series this JOIN pganon.series other ON other.name <> this.name AND other.sources && this.sources
    WHERE this.name = release_name
      AND (this.signature -> 'apart_from' ? other.name OR other.signature -> 'apart_from' ? this.name) IS NOT TRUE
    ORDER BY other.name
$$;

-- A row for each check of a release. It is safe while every row has passed.
CREATE OR REPLACE FUNCTION pganon.verify(name text)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET work_mem = '128MB' AS $$
DECLARE
    published pganon.publication := (SELECT p FROM pganon.publication p WHERE p.name = verify.name);
    relation regclass := to_regclass(published.relation);
BEGIN
    IF published.name IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('There is no release named "%s"', name);
    END IF;
    IF published.name <> (SELECT r.name FROM pganon.release r WHERE id = published.release) THEN  -- These are estimates.
        RETURN QUERY SELECT * FROM pganon.verify(published.part_of);
        RETURN;
    END IF;
    check_name := 'release is in place';
    detail := CASE
        WHEN published.withdrawn THEN 'it was withdrawn'
        WHEN NOT pganon._is_ours(relation, to_regclass(published.storage))
            THEN format('%s is gone, or is no longer what pg-anon wrote', published.relation)
    END;
    passed := detail IS NULL;
    RETURN NEXT;
    IF passed THEN
        RETURN QUERY SELECT * FROM pganon._check_release(relation, published.release);
        RETURN QUERY SELECT * FROM pganon._check_population(published.release);
        RETURN QUERY SELECT * FROM pganon._verify_estimates(name);
        RETURN QUERY
        SELECT format('%s: %s', audience.name, c.check_name), c.column_name, c.required, c.achieved, c.passed, c.detail
        FROM unnest(ARRAY(
            SELECT p.name FROM pganon.publication p
            WHERE part_of = verify.name AND release <> published.release AND NOT withdrawn ORDER BY 1
        )) AS audience (name), pganon.verify(audience.name) c
        WHERE c.check_name <> 'privileges';  -- The audit below covers every audience's readers.
        RETURN QUERY SELECT * FROM pganon._name_overlaps(name);
        RETURN QUERY SELECT * FROM pganon._audit(name);
    END IF;
END $$;
