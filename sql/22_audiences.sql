-- The checks of an audience, beyond its own requirement. Its ledger has the same entries as that of its main release.

-- Each class of the main release lies whole inside one class of the audience, or is left out whole.
CREATE OR REPLACE FUNCTION pganon._splits_a_class(main pganon.release, audience pganon.release) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT count(*) > 0 FROM (
        SELECT FROM (
            SELECT unnest(old_classes) AS old_class, unnest(old_shown) AS old_shown, unnest(classes) AS class, unnest(shown) AS shown
            FROM pganon._chunks(main.id, audience.id)
        ) entries
        WHERE old_shown OR shown
        GROUP BY old_class, old_shown
        HAVING old_shown IS NOT TRUE OR bool_or(shown) <> bool_and(shown) OR (bool_or(shown) AND min(class) <> max(class))
    ) faults
$$;

-- Do the audience's rows differ from the main release's, once those have the labels of their class in the audience?
CREATE OR REPLACE FUNCTION pganon._differs_from_main(main pganon.release, audience pganon.release, relation regclass)
RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_nestloop = off SET extra_float_digits = 3 AS $$
DECLARE
    labels text := (SELECT string_agg(format('r.%I', name), ', ') FROM jsonb_array_elements_text(audience.requirement -> 'labelled') name);
    cells text := (SELECT string_agg(format('r.%I', name), ', ') FROM jsonb_array_elements_text(audience.requirement -> 'values') name);
    differs boolean;
BEGIN
    EXECUTE format($query$
        WITH merged AS MATERIALIZED (
            SELECT pganon_group, hash_array_extended(labels, 0) AS labels
            FROM (
                SELECT DISTINCT pganon_group, class
                FROM (SELECT unnest(old_groups) AS pganon_group, unnest(classes) AS class, unnest(shown) AS shown FROM pganon._chunks($1, $2)) entries
                WHERE shown
            ) groups
            JOIN pganon.ledger_class USING (class) WHERE release = $2
        )
        SELECT (SELECT (count(*), sum(hashtextextended(ROW(%2$s)::text, merged.labels))) FROM pganon.release_%3$s_rows r JOIN merged USING (pganon_group))
               IS DISTINCT FROM
               (SELECT (count(*), sum(hashtextextended(ROW(%2$s)::text, hash_array_extended(ARRAY[%1$s] COLLATE "C", 0)))) FROM %4$s r)
    $query$, labels, cells, main.store, relation)
    INTO differs USING main.id, audience.id;
    RETURN differs;
END $$;

CREATE OR REPLACE FUNCTION pganon._check_audience(this pganon.release, relation regclass)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    main pganon.release := (SELECT r FROM pganon.release r WHERE id = this.made_from);
    before pganon.release := (
        SELECT r FROM pganon.release r WHERE (name, number) = (this.name, this.number - 1) AND id < this.id ORDER BY id DESC LIMIT 1
    );
BEGIN
    RETURN QUERY SELECT * FROM pganon._verdict(
        'audience nests in its release',
        pganon._splits_a_class(main, this) OR NOT pganon._labels_contain(main, this, '{}', true)
            OR pganon._differs_from_main(main, this, relation),
        'it shows something that the main release does not'
    );
    IF before.id IS NOT NULL THEN
        RETURN QUERY SELECT * FROM pganon._check_widening(before, this);
    END IF;
END $$;
