-- k-map and delta-presence: a release's classes, set against a table of the population. docs/population.md defines them.
-- They read the classes from the ledger, which the check "classes are as written" ties to what readers see.
--
-- In each column, every value of the population and every label is an interval (low, high). The values do not overlap,
-- so a label meets a run of their ranks. The population's cells are sorted by those ranks, which makes them a trie, and
-- each class walks down it by binary search. The work therefore grows with the matches, not with classes times cells.
--
-- `shared` is one column, as JSON: {"name", "low", "high", "scale", "ends_early", "ignores_case", "hierarchy", "digits", "other"}

-- An expression for a population's column in the form that the ledger has it: a number on a line, and otherwise text.
CREATE OR REPLACE FUNCTION pganon._population_value(population regclass, name text, shared jsonb, time_zone text)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_type regtype := pganon._type_of(population, name);
    value text := CASE WHEN found_type = 'timestamptz'::regtype THEN format('(%I AT TIME ZONE %L)', name, time_zone) ELSE quote_ident(name) END;
BEGIN
    IF pganon._is_number(population, name) THEN
        -- A float goes by the digits that it prints.
        value := format(CASE WHEN found_type = ANY ('{float4,float8}'::regtype[]) THEN '%s::text::numeric' ELSE '%s::numeric' END, value);
        IF shared ->> 'scale' = 'line' THEN
            RETURN value;
        END IF;
        value := format('repeat(''0'', %2$s - length(trim_scale(%1$s)::text)) || trim_scale(%1$s)', value, coalesce((shared ->> 'digits')::int, 0));
    ELSIF shared ->> 'scale' = 'line' THEN
        RETURN format(CASE WHEN found_type = 'date'::regtype THEN 'extract(epoch FROM %s) / 86400' ELSE 'extract(epoch FROM %s) * 1000000' END, value);
    END IF;
    RETURN format(CASE WHEN (shared ->> 'ignores_case')::boolean THEN 'lower((%s)::text COLLATE "default")' ELSE '(%s)::text' END, value)
        || ' COLLATE "C"';
END $$;

-- Queries for the intervals of one column. `of_values` reads (id, v, w) from "distinct_values", and `of_labels` reads
-- (id, label, low, high) from "distinct_labels". Both give (id, low, high), and may use the CTEs of `prelude`.
CREATE OR REPLACE FUNCTION pganon._population_intervals(
    shared jsonb, of_release bigint, place int, OUT prelude text, OUT of_values text, OUT of_labels text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    folded text := CASE WHEN (shared ->> 'ignores_case')::boolean THEN 'lower(%s COLLATE "default") COLLATE "C"' ELSE '%s COLLATE "C"' END;
BEGIN
    prelude := '';
    CASE shared ->> 'scale'
    WHEN 'line' THEN
        -- The first element puts NULL below every number, and lets * cover both.
        of_values := $query$
            SELECT id, CASE WHEN num_nulls(v, w) = 2 THEN '{0}' ELSE ARRAY[1, coalesce(v, '-Infinity')] END,
                   CASE WHEN num_nulls(v, w) = 2 THEN '{0}' ELSE ARRAY[1, coalesce(w, 'Infinity')] END
            FROM distinct_values $query$;
        of_labels := $query$
            SELECT id, CASE WHEN label IS NULL OR label = '*' THEN '{0}' ELSE ARRAY[1, low::numeric] END,
                   CASE WHEN label IS NULL THEN '{0}' WHEN label = '*' THEN '{2}' ELSE ARRAY[1, high::numeric] END
            FROM distinct_labels $query$;
    WHEN 'prefixes' THEN
        -- A prefix reaches up to its characters followed by a byte that no text has. NULL lies below every text.
        of_values := $query$
            SELECT id, coalesce('\x01' || convert_to(rtrim(v, '*'), 'UTF8'), '\x00'),
                   coalesce('\x01' || convert_to(rtrim(v, '*'), 'UTF8') || CASE WHEN v LIKE '%*' THEN '\xff'::bytea ELSE '' END, '\x00')
            FROM distinct_values $query$;
        of_labels := format('SELECT id, CASE WHEN v = ''*'' THEN '''' ELSE low END, high FROM (%s) bounded (id, low, high) JOIN (%s) spelt (id, v) USING (id)',
                            replace(of_values, 'distinct_values', '(SELECT id, label AS v FROM distinct_labels) spelt'),
                            'SELECT id, label FROM distinct_labels');
    ELSE
        -- Leaves are numbered from 1 in the order of the tree. NULL is 0, and a value that only * covers is -1.
        -- A group of the hierarchy counts as such a value if it may stand for anything that is no leaf.
        prelude := format($query$
            listed AS (SELECT label, leaves FROM pganon.ledger_label WHERE (release, position) = (%1$s, %2$s)),
            leaves AS MATERIALIZED (
                SELECT %3$s AS leaf, number FROM listed, unnest(leaves) WITH ORDINALITY AS each (leaf, number) WHERE label = '*'
            ), above AS (
                SELECT id, parent, label, label AS leaf, 0 AS height FROM pganon.hierarchy_node WHERE hierarchy = %5$L AND is_value
                UNION ALL
                SELECT node.id, node.parent, node.label, leaf, height + 1
                FROM above JOIN pganon.hierarchy_node node ON (node.hierarchy, node.id) = (%5$L, above.parent) WHERE height < 100
            ), groups AS (
                SELECT name, min(number) AS low, max(number) AS high
                FROM (SELECT %4$s AS name, %3$s AS leaf FROM above WHERE height > 0 AND label IS DISTINCT FROM %6$L) members
                LEFT JOIN leaves USING (leaf) GROUP BY name HAVING count(number) = count(*)
            ),
        $query$, of_release, place, format(folded, 'leaf'), format(folded, 'label'), shared ->> 'hierarchy', shared ->> 'other');
        of_values := $query$
            SELECT id, CASE WHEN v IS NULL THEN 0 ELSE coalesce(number, low, -1) END, CASE WHEN v IS NULL THEN 0 ELSE coalesce(number, high, -1) END
            FROM distinct_values LEFT JOIN leaves ON leaf = v LEFT JOIN groups ON name = v $query$;
        of_labels := format($query$
            SELECT id, CASE label WHEN '*' THEN -1 ELSE coalesce(first, 0) END, CASE label WHEN '*' THEN 2147483647 ELSE coalesce(last, 0) END
            FROM distinct_labels LEFT JOIN (
                SELECT label, min(number) AS first, max(number) AS last
                FROM (SELECT label, %s AS leaf FROM listed, unnest(leaves) leaf WHERE label <> '*') under JOIN leaves USING (leaf) GROUP BY label
            ) spans USING (label) $query$, format(folded, 'leaf'));
    END CASE;
END $$;

-- A query over the CTEs "cells" and "classes" that ranks one column's values, and finds the runs that each label meets.
-- Its one row has arrays by the id of a value (rank) or of a label (the others), and says whether two values overlap.
CREATE OR REPLACE FUNCTION pganon._population_ranks(shared jsonb, of_release bigint, place int, number int)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($query$
        WITH RECURSIVE distinct_values AS (SELECT DISTINCT value%1$s AS id, v%1$s AS v, w%1$s AS w FROM cells),
        distinct_labels AS (SELECT DISTINCT label%1$s AS id, labels[%2$s] AS label, lows[%2$s] AS low, highs[%2$s] AS high FROM classes),
        %3$s
        value_bounds (id, low, high) AS MATERIALIZED (%4$s),
        label_bounds (id, low, high) AS MATERIALIZED (%5$s),
        ranked AS MATERIALIZED (
            SELECT low, high, row_number() OVER rising AS rank, low < lag(high) OVER rising AS is_overlapping
            FROM value_bounds GROUP BY low, high WINDOW rising AS (ORDER BY low, high)
        ), counted AS (
            SELECT id, side, is_point, sum(is_low) OVER below AS lows_below, sum(is_low) OVER up_to AS lows_up_to,
                   sum(is_high) OVER below AS highs_below, sum(is_high) OVER up_to AS highs_up_to
            FROM (
                SELECT low AS bound, 1 AS is_low, 0 AS is_high, NULL::int8 AS id, NULL AS side, NULL::boolean AS is_point FROM ranked
                UNION ALL SELECT high, 0, 1, NULL, NULL, NULL FROM ranked
                UNION ALL SELECT low, 0, 0, id, 'low', low = high FROM label_bounds
                UNION ALL SELECT high, 0, 0, id, 'high', low = high FROM label_bounds
            ) bounds
            WINDOW up_to AS (ORDER BY bound), below AS (ORDER BY bound GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        )
        SELECT (SELECT array_agg(rank ORDER BY id) FROM value_bounds JOIN ranked USING (low, high)) AS rank,
               (SELECT bool_or(is_overlapping) FROM ranked) AS is_overlapping,
               array_agg(coalesce(lows_below, 0) + 1 ORDER BY id) FILTER (WHERE side = 'low') AS first_covered,
               array_agg(CASE WHEN %6$L AND NOT is_point THEN least(highs_up_to, coalesce(lows_below, 0)) ELSE highs_up_to END ORDER BY id)
                   FILTER (WHERE side = 'high') AS last_covered,
               array_agg(coalesce(highs_below, 0) + 1 ORDER BY id) FILTER (WHERE side = 'low') AS first_touched,
               array_agg(lows_up_to ORDER BY id) FILTER (WHERE side = 'high') AS last_touched
        FROM counted
    $query$, number, place, prelude, of_values, of_labels, (shared ->> 'ends_early')::boolean)
    FROM pganon._population_intervals(shared, of_release, place)
$$;

-- A query for the runs of cells (class, first, last) that each class meets, where `how` is "covered" or "touched".
-- The nodes at each depth of the trie are numbered in order, and their keys are (parent << 32) + rank.
CREATE OR REPLACE FUNCTION pganon._population_walk(how text, depths int) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    walk text := format('SELECT class, %s, 0::int8 AS node FROM classes',
                        (SELECT string_agg('label' || depth, ', ') FROM generate_series(1, depths) depth));
BEGIN
    FOR depth IN 1..depths LOOP
        walk := format($query$
            SELECT class, %4$s
                   width_bucket((node << 32) + (SELECT first_%2$s FROM ranks%1$s)[label%1$s] - 1, (SELECT keys%1$s FROM trie)) + 1 AS first,
                   width_bucket((node << 32) + (SELECT last_%2$s FROM ranks%1$s)[label%1$s], (SELECT keys%1$s FROM trie)) AS last
            FROM (%3$s) walked OFFSET 0
        $query$, depth, how, walk, (SELECT string_agg('label' || deeper || ', ', '') FROM generate_series(depth + 1, depths) deeper));
        IF depth < depths THEN
            walk := format('SELECT *, generate_series(first, last)::int8 AS node FROM (%s) runs', walk);
        END IF;
    END LOOP;
    RETURN format('SELECT class, first, last FROM (%s) runs WHERE first <= last', walk);
END $$;

-- The fewest people that a class matches, the highest chance that anyone has of being in the release, and any fault.
CREATE OR REPLACE FUNCTION pganon._population_figures(
    population regclass, of_release bigint, labelled text[], asked jsonb, OUT fewest float8, OUT presence float8, OUT fault text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_nestloop = off SET work_mem = '128MB'
SET extra_float_digits = 3 SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
DECLARE
    people text := coalesce(quote_ident(asked ->> 'count') || '::float8', '1');
    parts record;
BEGIN
    SELECT count(*)::int AS depths,
           string_agg(format('%2$s AS v%1$s, %3$s AS w%1$s', depth, pganon._population_value(population, shared ->> 'low', shared, asked ->> 'time_zone'),
                             pganon._population_value(population, shared ->> 'high', shared, asked ->> 'time_zone')), ', ' ORDER BY depth) AS cell_values,
           string_agg(format('%s, %s', 2 * depth - 1, 2 * depth), ', ') AS grouped,
           string_agg(format('dense_rank() OVER (ORDER BY v%1$s, w%1$s) AS value%1$s', depth), ', ') AS value_ids,
           string_agg(format('dense_rank() OVER (ORDER BY labels[%2$s], lows[%2$s], highs[%2$s]) AS label%1$s', depth, place), ', ') AS label_ids,
           string_agg(format('ranks%s AS MATERIALIZED (%s),', depth, pganon._population_ranks(shared, of_release, place, depth)), ' ') AS ranks,
           string_agg(format('(SELECT rank FROM ranks%1$s)[value%1$s] AS r%1$s', depth), ', ' ORDER BY depth) AS cell_ranks,
           string_agg('r' || depth, ', ' ORDER BY depth) AS sorted,
           string_agg(format('dense_rank() OVER (ORDER BY %s) AS node%s', path, depth), ', ') AS nodes,
           string_agg(format('array_agg(DISTINCT (node%2$s << 32) + r%1$s ORDER BY (node%2$s << 32) + r%1$s) AS keys%1$s', depth, depth - 1), ', ') AS keys,
           string_agg(format('(SELECT is_overlapping FROM ranks%s)', depth), ' OR ') AS is_overlapping
    INTO parts
    FROM (
        -- The last column is summed without a walk, so that is where a line's long runs go.
        SELECT shared, array_position(labelled, shared ->> 'name') AS place, (row_number() OVER (ORDER BY shared ->> 'scale' = 'line', given))::int AS depth
        FROM jsonb_array_elements(asked -> 'columns') WITH ORDINALITY AS listed (shared, given)
    ) columns, LATERAL (SELECT string_agg('r' || above, ', ' ORDER BY above) AS path FROM generate_series(1, depth) above) paths;

    EXECUTE format($query$
        WITH counts AS MATERIALIZED (
            SELECT %3$s, sum(%2$s)::float8 AS people, bool_or((%2$s >= 0 AND %2$s < 'Infinity'::float8) IS NOT TRUE) AS is_bad FROM %1$s GROUP BY %4$s
        ), cells AS MATERIALIZED (SELECT *, %5$s FROM counts WHERE people > 0),
        classes AS MATERIALIZED (SELECT class, size, labels, lows, highs, %6$s FROM pganon.ledger_class WHERE release = $1 AND size > 0),
        %7$s
        sorted AS MATERIALIZED (
            SELECT *, 0::int8 AS node0, %10$s, sum(people) OVER (ORDER BY %9$s) AS people_up_to
            FROM (SELECT %9$s, sum(people) AS people FROM (SELECT %8$s, people FROM cells) ranked GROUP BY %9$s) merged
        ), trie AS MATERIALIZED (SELECT %11$s, 0::float8 || array_agg(people_up_to ORDER BY people_up_to) AS people_before FROM sorted),
        matched AS MATERIALIZED (
            SELECT class, size, coalesce(people, 0) AS people FROM classes LEFT JOIN (
                SELECT class, sum((SELECT people_before FROM trie)[last + 1] - (SELECT people_before FROM trie)[first]) AS people
                FROM (%13$s) runs GROUP BY class
            ) summed USING (class)
        ), changes AS (
            -- A class's share starts at the first cell of a run, and stops after the last.
            SELECT cell, sum(change) AS change FROM (
                SELECT unnest(ARRAY[first, last + 1]) AS cell, unnest(ARRAY[size / people, -size / people]) AS change
                FROM (%14$s) runs JOIN matched USING (class) WHERE people > 0
            ) ends GROUP BY cell
        )
        SELECT min(people),
               CASE WHEN min(people) = 0 THEN 1 WHEN $2 THEN (SELECT max(chance) FROM (SELECT sum(change) OVER (ORDER BY cell) AS chance FROM changes) running) END,
               CASE WHEN (SELECT bool_or(is_bad) FROM counts) THEN 'it has counts that are NULL, negative or infinite'
                    WHEN %12$s THEN 'some of its values overlap' END
        FROM matched
    $query$, population, people, parts.cell_values, parts.grouped, parts.value_ids, parts.label_ids, parts.ranks, parts.cell_ranks, parts.sorted,
    parts.nodes, parts.keys, parts.is_overlapping, pganon._population_walk('covered', parts.depths), pganon._population_walk('touched', parts.depths))
    INTO fewest, presence, fault USING of_release, asked ->> 'max_presence' IS NOT NULL;
END $$;

-- A row for each model that the release's requirement asks for under "population". They judge by the table as it is today.
CREATE OR REPLACE FUNCTION pganon._check_population(of_release bigint)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Sums of floats may miss a limit by this share.
    tolerance CONSTANT float8 := 1e-8;
    wanted record;
    fewest float8;
    presence float8;
    fault text;
BEGIN
    SELECT w.* INTO wanted FROM pganon.release, jsonb_to_record(requirement) AS w (labelled text[], population jsonb) WHERE id = of_release;
    IF wanted.population ->> 'table' IS NULL THEN
        RETURN;
    END IF;
    BEGIN
        SELECT * INTO fewest, presence, fault
        FROM pganon._population_figures((wanted.population ->> 'table')::regclass, of_release, wanted.labelled, wanted.population);
    EXCEPTION  -- The server's own message may quote a value.
        WHEN undefined_table OR invalid_schema_name THEN fault := 'it is gone';
        WHEN insufficient_privilege THEN fault := 'this role may not read it';
        WHEN data_exception OR syntax_error_or_access_rule_violation THEN fault := format('its columns have changed or cannot be read (SQLSTATE %s)', SQLSTATE);
    END;
    RETURN QUERY
    SELECT model.name, NULL, model.asked, model.figure, fault IS NULL AND model.is_met IS TRUE,
           concat_ws(': ', format('population %s', wanted.population ->> 'table'), coalesce(fault, 'matched on ' || (
               SELECT string_agg(shared ->> 'name', ', ') FROM jsonb_array_elements(wanted.population -> 'columns') shared
           )))
    FROM jsonb_to_record(wanted.population) AS limits (k float8, max_presence float8), LATERAL (VALUES
        ('k-map', k, fewest, fewest >= k * (1 - tolerance)),
        ('delta-presence', max_presence, round(presence::numeric, 9)::float8, presence <= max_presence * (1 + tolerance))
    ) model (name, asked, figure, is_met)
    WHERE model.asked IS NOT NULL;
END $$;
