-- The check of class means. That a class has only one follows from the check of k, which groups by the means too.

-- A row for each quasi-identifier with a mean: does every mean lie within its row's bounds, and is it NULL where the
-- label is? An open bound is NULL, and so holds any mean.
CREATE OR REPLACE FUNCTION pganon._check_means(this pganon.release, relation regclass)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    verdicts text := (
        SELECT string_agg(format(
            'bool_or(%1$I < %2$I OR %1$I > %3$I OR (%4$I IS NULL AND %1$I IS NOT NULL)) IS NOT TRUE',
            name || '_mean', name || '_low', name || '_high', name
        ), ', ')
        FROM jsonb_array_elements_text(this.requirement -> 'means') name
    );
BEGIN
    IF verdicts IS NULL THEN
        RETURN;
    END IF;
    RETURN QUERY EXECUTE format($query$
        SELECT 'means are inside their labels', name, NULL::float8, NULL::float8, is_inside,
               CASE WHEN NOT is_inside THEN 'a mean lies outside its label' END
        FROM ROWS FROM (jsonb_array_elements_text($1), unnest((SELECT ARRAY[%s] FROM %s))) AS verdict (name, is_inside)
    $query$, verdicts, relation)
    USING this.requirement -> 'means';
END $$;
