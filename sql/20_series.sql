-- The rules of a series, one function for each. docs/series.md explains them.
-- They read the stored rows, and the ledgers of the latest two releases. An entry has the same place in both.

DROP FUNCTION IF EXISTS pganon._ledger, pganon._check_ledger, pganon._check_series;  -- Replacing cannot change a signature.
DROP AGGREGATE IF EXISTS pganon._joined(anycompatiblearray);

-- A check that has no figure. It passes unless there is a fault to name.
CREATE OR REPLACE FUNCTION pganon._verdict(name text, is_faulty boolean, fault text)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT name, NULL, NULL::float8, NULL::float8, is_faulty IS FALSE, CASE WHEN is_faulty IS NOT FALSE THEN fault END
$$;

-- Each chunk of a release's ledger, beside the same chunk in the release before. Unnested side by side, the arrays give
-- a row for each entry, whose old columns are NULL if it is new. A caller unnests only those that it needs.
-- It has no SET clause, so that it is inlined. Its callers pin the search path.
CREATE OR REPLACE FUNCTION pganon._chunks(previous bigint, latest bigint)
RETURNS TABLE (first_entry integer, last_entry integer, classes integer[], groups integer[], cohorts integer[], shown boolean[],
               old_classes integer[], old_groups integer[], old_cohorts integer[], old_shown boolean[], old_flags smallint[])
LANGUAGE sql STABLE AS $$
    SELECT chunk * 500000, chunk * 500000 + cardinality(new.classes) - 1, new.classes, new.groups, new.cohorts, new.shown,
           old.classes, old.groups, old.cohorts, old.shown, old.flags
    FROM (SELECT * FROM pganon.ledger_rows WHERE release = latest) new
    FULL JOIN (SELECT * FROM pganon.ledger_rows WHERE release = previous) old USING (chunk)
$$;

-- The ledger's entries on show are the stored rows, in the same groups and cohorts, and they add up to its classes.
-- Both are compared by 64-bit digests, which need no grouping.
CREATE FUNCTION pganon._check_ledger(this pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    listed record;
    stored_digest bigint;
BEGIN
    SELECT bit_xor(hashint8extended(entry, (grp::int8 << 32) + cohort)) AS digest,
           sum(coalesce(hashint4extended(class, 0), 1)) IS DISTINCT FROM (
               SELECT sum(size::numeric * hashint4extended(class, 0)) FROM pganon.ledger_class WHERE release = this.id AND size > 0
           ) AS miscounted
    INTO listed
    FROM (
        SELECT generate_series(first_entry, last_entry) AS entry, unnest(classes) AS class, unnest(groups) AS grp,
               unnest(cohorts) AS cohort, unnest(shown) AS shown
        FROM pganon._chunks(NULL, this.id)
    ) entries
    WHERE shown;
    IF this.store IS NULL THEN
        stored_digest := listed.digest;
    ELSE
        EXECUTE format('SELECT bit_xor(hashint8extended(pganon_entry, (pganon_group::int8 << 32) + pganon_cohort))
                        FROM pganon.release_%s_rows', this.store) INTO stored_digest;
    END IF;
    RETURN QUERY SELECT * FROM pganon._verdict(
        'ledger is whole', listed.miscounted OR stored_digest IS DISTINCT FROM listed.digest, 'its entries are not the rows on show'
    );
END $$;

-- A row that the ledger had lost, or had moved to another cohort, could be isolated by comparing releases.
-- A release from before revision 0004 has no cohorts to compare with.
CREATE OR REPLACE FUNCTION pganon._check_nothing_forgotten(previous pganon.release, latest pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM pganon._verdict('no row is forgotten', (
        SELECT count(old_class) = 0 OR bool_or(CASE
            WHEN old_class >= 0 THEN coalesce(class, -1) < 0 OR (previous.store IS NOT NULL AND cohort <> old_cohort)
            ELSE cohort >= 0 AND cohort < latest.first_cohort
        END)
        FROM (
            SELECT unnest(classes) AS class, unnest(cohorts) AS cohort, unnest(old_classes) AS old_class, unnest(old_cohorts) AS old_cohort
            FROM pganon._chunks(previous.id, latest.id)
        ) entries
    ), 'the ledger has lost rows, or moved them to other cohorts')
$$;

-- Do each entry's labels in one release contain those that it has in another? Columns are matched by name, since the
-- two need not have the same ones. `former_names` has the name in `previous` of each column that has another in `latest`.
CREATE OR REPLACE FUNCTION pganon._labels_contain(previous pganon.release, latest pganon.release, former_names jsonb, shown_only boolean)
RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
    WITH positions AS MATERIALIZED (
        SELECT old.position::int AS old_position, new.position::int AS position
        FROM jsonb_array_elements_text(latest.requirement -> 'labelled') WITH ORDINALITY AS new (name, position)
        JOIN jsonb_array_elements_text(previous.requirement -> 'labelled') WITH ORDINALITY AS old (name, position)
          ON old.name = coalesce(former_names ->> new.name, new.name)
    ), changes AS MATERIALIZED (
        SELECT DISTINCT old_position, position, old.labels[old_position] AS old_label, new.labels[position] AS new_label,
               old.lows[old_position] AS old_low, old.highs[old_position] AS old_high,
               new.lows[position] AS new_low, new.highs[position] AS new_high
        FROM (
            SELECT DISTINCT old_class, new_class
            FROM (SELECT unnest(old_classes) AS old_class, unnest(classes) AS new_class, unnest(shown) AS shown
                  FROM pganon._chunks(previous.id, latest.id)) entries
            WHERE shown OR NOT shown_only
        ) moves
        JOIN pganon.ledger_class old ON (old.release, old.class) = (previous.id, old_class)
        JOIN pganon.ledger_class new ON (new.release, new.class) = (latest.id, new_class)
        JOIN positions ON old.labels <> new.labels
        WHERE old.labels[old_position] IS DISTINCT FROM new.labels[position] AND new.labels[position] IS DISTINCT FROM '*'
    ), leaves AS MATERIALIZED (
        SELECT release, position, label, unnest(leaves) AS leaf FROM pganon.ledger_label WHERE release IN (previous.id, latest.id)
    ), narrowed AS (
        SELECT position FROM changes
        WHERE old_label IS NULL OR new_label IS NULL OR old_label = '*'
           OR (position NOT IN (SELECT position FROM pganon.ledger_label WHERE release = latest.id)
               AND NOT (new_low::numeric <= old_low::numeric AND old_high::numeric <= new_high::numeric))
        UNION ALL
        -- On a tree, the new label must stand for every value that the old one did and the hierarchy still has.
        SELECT position FROM changes
        JOIN (SELECT position AS old_position, label AS old_label, leaf FROM leaves WHERE release = previous.id) old
            USING (old_position, old_label)
        JOIN (SELECT position, leaf FROM leaves WHERE release = latest.id AND label = '*') still_known USING (position, leaf)
        WHERE NOT EXISTS (
            SELECT FROM leaves new
            WHERE (new.release, new.position, new.label, new.leaf) = (latest.id, changes.position, new_label, old.leaf)
        )
    )
    SELECT count(*) = 0 FROM narrowed
$$;

CREATE OR REPLACE FUNCTION pganon._check_widening(previous pganon.release, latest pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pganon._verdict(
        'labels only widen', NOT pganon._labels_contain(previous, latest, latest.requirement -> 'former_names', false),
        'some labels no longer contain those of the release before'
    )
$$;

-- What is left when the last release is subtracted from this one has k people in each class.
-- Newcomers whose values are withheld are counted apart, since a reader can tell them from the others.
CREATE OR REPLACE FUNCTION pganon._check_newcomers(this pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    EXECUTE format($query$
        SELECT min(people) FROM (
            SELECT count(%s) AS people
            FROM pganon.release_%s_rows LEFT JOIN pganon.ledger_withheld ON (store, entry) = ($1, pganon_entry)
            WHERE pganon_cohort >= $2 GROUP BY pganon_group, entry IS NULL
        ) arrivals
    $query$, CASE WHEN this.requirement ->> 'person' IS NULL THEN '*' ELSE 'DISTINCT pganon_person' END, this.store)
    INTO achieved USING this.store, this.first_cohort;
    check_name := 'newcomers arrive in groups';
    required := this.requirement -> 'k';
    passed := coalesce(achieved >= required, true);
    RETURN NEXT;
END $$;

-- Each new cohort has two people, unless all its sensitive values are harmless.
-- Sorting so many small groups takes less memory than a hash table.
CREATE OR REPLACE FUNCTION pganon._check_cohort_sizes(this pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET extra_float_digits = 3
SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    stored regclass := format('pganon.release_%s_rows', this.store);
    is_harmless text := (
        SELECT string_agg(format('(SELECT %s FROM (SELECT %s AS value) cell)', reading.harmless, reading.value), ' AND ')
        FROM jsonb_array_elements(this.requirement -> 'cohorts') rule, pganon._reading(stored, rule) reading
    );
    is_alone boolean;
BEGIN
    EXECUTE format($query$
        SELECT count(*) > 0 FROM (
            SELECT FROM (
                SELECT pganon_cohort, pganon_person, (%3$s) IS TRUE AS is_harmless FROM %1$s WHERE pganon_cohort >= $1 ORDER BY 1
            ) sorted
            GROUP BY pganon_cohort HAVING (%2$s) IS NOT TRUE AND NOT bool_and(is_harmless)
        ) alone
    $query$, stored, CASE WHEN this.requirement ->> 'person' IS NULL THEN 'count(*) > 1' ELSE 'min(pganon_person) < max(pganon_person)' END,
    coalesce(is_harmless, 'false'))
    INTO is_alone USING this.first_cohort;
    RETURN QUERY SELECT * FROM pganon._verdict('cohorts have two people', is_alone, 'a cohort holds only one person');
END $$;

-- The values that this release is the first to show, of new cohorts and in place of old values, meet the whole
-- requirement cohort by cohort. The others did so when they were first shown, and have not changed since.
CREATE OR REPLACE FUNCTION pganon._check_cohort_values(this pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule jsonb;
    first_shown regclass;
    has_rows boolean;
BEGIN
    FOR rule IN SELECT jsonb_array_elements(this.requirement -> 'cohorts') LOOP
        first_shown := format('pganon.release_%s_new_%s', this.store, (
            SELECT place FROM jsonb_array_elements_text(this.requirement -> 'values') WITH ORDINALITY AS listed (name, place)
            WHERE name = rule ->> 'column'
        ));
        EXECUTE format('SELECT EXISTS (TABLE %s)', first_shown) INTO has_rows;
        CONTINUE WHEN NOT has_rows;
        RETURN QUERY
        SELECT 'cohorts'' ' || c.check_name, c.column_name, c.required, c.achieved, c.passed, c.detail
        FROM pganon._check_classes(first_shown, first_shown::text, 'pganon_cohort AS q1', 'q1', rule,
                                   reference => format('pganon.release_%s_rows', this.store)::regclass, are_small => true) c;
    END LOOP;
END $$;

-- A cohort's values in a column are shown together, replaced together or withheld together.
-- An entry that is not on show counts as withheld. Flag 1 forbids showing again, and flag 2 new sensitive values.
CREATE OR REPLACE FUNCTION pganon._check_together(previous pganon.release, latest pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_nestloop = off SET enable_mergejoin = off AS $$
DECLARE
    places record;
    is_faulty boolean;
BEGIN
    SELECT coalesce(array_agg(place::int2 ORDER BY place), '{}') AS every,
           coalesce(array_agg(place::int2) FILTER (WHERE latest.requirement -> 'cohorts' @> jsonb_build_array(jsonb_build_object('column', name))), '{}') AS sensitive
    INTO places
    FROM jsonb_array_elements_text(latest.requirement -> 'values') WITH ORDINALITY AS listed (name, place);
    -- The entries on show are read from the stored rows, which _check_ledger holds to be the same.
    EXECUTE format($query$
        WITH marked AS MATERIALIZED (
            SELECT entry, ARRAY(SELECT place FROM unnest($4) place WHERE marks[place] IS NOT NULL) AS withheld, columns AS replaced
            FROM (SELECT * FROM pganon.ledger_withheld WHERE store = $3) w
            FULL JOIN (SELECT * FROM pganon.ledger_replaced WHERE store = $3) r USING (entry)
        ), restricted AS MATERIALIZED (
            SELECT * FROM (
                SELECT generate_series(first_entry, last_entry) AS entry, unnest(cohorts) AS cohort, unnest(shown) AS shown,
                       unnest(old_flags) AS old_flags
                FROM pganon._chunks($1, $2)
            ) entries
            WHERE (NOT shown OR old_flags & 3 <> 0) AND cohort >= 0
        ), members AS NOT MATERIALIZED (
            SELECT pganon_entry AS entry, pganon_cohort AS cohort FROM pganon.release_%s_rows
            UNION ALL SELECT entry, cohort FROM restricted WHERE NOT shown
        ), faults AS (
            SELECT FROM restricted LEFT JOIN marked USING (entry)
            WHERE ((NOT shown OR old_flags & 1 <> 0) AND coalesce(withheld, '{}') <> $4) OR (old_flags & 2 <> 0 AND replaced && $5)
            UNION ALL
            SELECT FROM (
                SELECT cohort, coalesce(withheld, '{}') AS withheld, coalesce(replaced, '{}') AS replaced
                FROM members LEFT JOIN marked USING (entry) WHERE cohort IN (SELECT cohort FROM members JOIN marked USING (entry))
            ) touched
            GROUP BY cohort HAVING min(withheld) <> max(withheld) OR min(replaced) <> max(replaced)
        )
        SELECT count(*) > 0 FROM faults
    $query$, latest.store)
    INTO is_faulty USING previous.id, latest.id, latest.store, places.every, places.sensitive;
    RETURN QUERY SELECT * FROM pganon._verdict(
        'cohorts change together', is_faulty, 'a row has left or changed, and the rest of its cohort has not'
    );
END $$;

-- Whatever the ledger calls withheld is NULL in the stored rows.
CREATE OR REPLACE FUNCTION pganon._check_withheld(this pganon.release)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    shows text := (
        SELECT string_agg(format('num_nonnulls(w.marks[%s], r.%I) = 2', place, name), ' OR ')
        FROM jsonb_array_elements_text(this.requirement -> 'values') WITH ORDINALITY AS listed (name, place)
    );
    is_faulty boolean;
BEGIN
    EXECUTE format($query$
        SELECT count(*) > 0 FROM pganon.release_%s_rows r
        JOIN pganon.ledger_withheld w ON (w.store, w.entry) = ($1, r.pganon_entry) WHERE %s
    $query$, this.store, coalesce(shows, 'false'))
    INTO is_faulty USING this.store;
    RETURN QUERY SELECT * FROM pganon._verdict('withheld values are NULL', is_faulty, 'a withheld value is on show');
END $$;

-- Every rule above that applies to a release.
CREATE FUNCTION pganon._check_series(of_release bigint)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    this pganon.release := (SELECT r FROM pganon.release r WHERE id = of_release);
    series pganon.series := (SELECT s FROM pganon.series s WHERE latest = of_release);
    before pganon.release := (SELECT r FROM pganon.release r WHERE id = series.previous);
BEGIN
    IF this.number IS NOT NULL THEN
        -- With no series, or no link to the release before, the next release would group the same rows anew.
        RETURN QUERY SELECT * FROM pganon._verdict(
            'series is on record', series.name IS NULL OR (this.number > 1 AND this.store IS NOT NULL AND before.id IS NULL),
            'its row in pganon.series is missing or damaged'
        );
        RETURN QUERY SELECT * FROM pganon._check_ledger(this);
    END IF;
    IF this.store IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM pganon._check_cohort_sizes(this);
    RETURN QUERY SELECT * FROM pganon._check_cohort_values(this);
    IF this.requirement ->> 'person' IS NOT NULL THEN
        RETURN QUERY SELECT * FROM pganon._check_repeats(
            format('pganon.release_%s_rows', this.store)::regclass, this.requirement -> 'cohorts', this.first_cohort
        );
    END IF;
    IF before.id IS NOT NULL THEN
        RETURN QUERY SELECT * FROM pganon._check_nothing_forgotten(before, this);
        RETURN QUERY SELECT * FROM pganon._check_widening(before, this);
        RETURN QUERY SELECT * FROM pganon._check_newcomers(this);
        RETURN QUERY SELECT * FROM pganon._check_together(before, this);
        RETURN QUERY SELECT * FROM pganon._check_withheld(this);
    END IF;
END $$;
