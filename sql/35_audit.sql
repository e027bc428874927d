-- The audit of privileges: no reader of a release may also read what it was made from.

-- Whether a role has another's rights, or can take them on. From PostgreSQL 16, whoever creates a role becomes a member
-- that can only administer it.
CREATE OR REPLACE FUNCTION pganon._acts_as(member oid, role oid) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_has_role(member, role,
                       CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'USAGE, SET' END)
$$;

-- The roles other than its owner that were granted anything on a relation or its columns; 0 is PUBLIC.
CREATE OR REPLACE FUNCTION pganon._grantees(relation regclass) RETURNS SETOF oid
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT (aclexplode(relacl)).grantee FROM pg_class WHERE oid = relation
    UNION SELECT (aclexplode(attacl)).grantee FROM pg_attribute WHERE attrelid = relation
    EXCEPT SELECT relowner FROM pg_class WHERE oid = relation
$$;

-- Whether row-level security hides every row of a table from a role. Only the constant false is known to match no row.
-- The table's owner can switch it off, so it hides nothing from the owner.
CREATE OR REPLACE FUNCTION pganon._hides_all_rows(relation regclass, reader oid) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH applying AS (
        SELECT polpermissive AS permissive, pg_get_expr(polqual, polrelid) = 'false' AS matches_none
        FROM pg_policy
        WHERE polrelid = relation AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND EXISTS (
            SELECT FROM unnest(polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(reader, role, 'USAGE') END
        )
    )
    SELECT relrowsecurity AND NOT rolbypassrls AND NOT pg_has_role(reader, relowner, 'USAGE')
       AND (NOT EXISTS (SELECT FROM applying WHERE permissive AND NOT matches_none)
            OR EXISTS (SELECT FROM applying WHERE NOT permissive AND matches_none))
    FROM pg_class, pg_roles WHERE pg_class.oid = relation AND pg_roles.oid = reader
$$;

-- Readers of a release, or of what is made from it, who can also read its source, its storage, or a private table.
CREATE OR REPLACE FUNCTION pganon._audit(release_name text)
RETURNS TABLE (check_name text, column_name text, required float8, achieved float8, passed boolean, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH published AS (
        SELECT to_regclass(relation) AS relation, to_regclass(storage) AS storage, sources
        FROM pganon.publication WHERE name = release_name
    ), private AS (
        SELECT class.oid::regclass AS private_table
        FROM published, pg_class class JOIN pg_namespace schema ON schema.oid = relnamespace
        WHERE class.oid <> relation AND relkind IN ('r', 'p', 'v', 'm', 'f')
          AND (class.oid = storage OR format('%I.%I', nspname, relname) = ANY (sources)
               OR (nspname = 'pganon' AND relname NOT IN (
                   'policy', 'policy_column', 'hierarchy', 'hierarchy_node', 'request', 'requester', 'requests'
               )))
    ), readers AS (
        SELECT DISTINCT reader.oid, rolname
        FROM pganon.publication, pganon._grantees(to_regclass(relation)) grantee, pg_roles reader
        WHERE name IN (SELECT pganon._with_parts(release_name))
          AND CASE grantee WHEN 0 THEN rolcanlogin ELSE pganon._acts_as(reader.oid, grantee) END
          AND NOT pganon._acts_as(reader.oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'pganon'))
    ), granted AS MATERIALIZED (
        SELECT role.oid, private_table FROM private, pg_roles role
        WHERE has_any_column_privilege(role.oid, private_table, 'SELECT')
    ), allowed AS MATERIALIZED (
        SELECT * FROM granted WHERE NOT pganon._hides_all_rows(private_table, oid)
    ), findings AS (
        -- A role that is only inherited lends its grants, which `granted` counts for the reader too, but not its
        -- exemption from row security. Counting that as well errs on the safe side.
        SELECT format('%I can read %s', rolname, string_agg(DISTINCT private_table::text, ', ')) AS finding
        FROM readers JOIN allowed ON pganon._acts_as(readers.oid, allowed.oid) GROUP BY rolname
    )
    SELECT 'privileges', NULL, NULL::float8, NULL::float8, count(*) = 0, string_agg(finding, '; ' ORDER BY finding)
    FROM findings
$$;
