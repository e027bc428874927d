-- One figure for one model, for use in a DBA's own queries.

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
