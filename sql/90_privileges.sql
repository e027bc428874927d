-- Default privileges can hand every new object to others, and REVOKE ... FROM PUBLIC does not undo that.

CREATE OR REPLACE PROCEDURE pganon._revoke(object text, grantees oid[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee oid;
BEGIN
    FOREACH grantee IN ARRAY grantees LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE',
                       object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
    END LOOP;
END $$;

CREATE OR REPLACE PROCEDURE pganon._make_private(relation regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantees oid[] := ARRAY(SELECT pganon._grantees(relation));
BEGIN
    CALL pganon._revoke(relation::text, grantees);
END $$;

CREATE OR REPLACE PROCEDURE pganon._make_schema_private(schema regnamespace)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantees oid[] := ARRAY(
        SELECT grantee FROM pg_namespace, aclexplode(nspacl) WHERE oid = schema AND grantee <> nspowner
    );
BEGIN
    CALL pganon._revoke('SCHEMA ' || schema, grantees);
END $$;

DO $$
DECLARE
    each record;
BEGIN
    CALL pganon._make_schema_private('pganon');
    FOR each IN SELECT oid FROM pg_class WHERE relnamespace = 'pganon'::regnamespace AND relkind IN ('r', 'v', 'S') LOOP
        CALL pganon._make_private(each.oid);
    END LOOP;
    -- The other routines run with their caller's rights, so whoever may use the schema may use them.
    FOR each IN
        SELECT oid::regprocedure AS routine,
               ARRAY(SELECT grantee FROM aclexplode(proacl) WHERE grantee <> proowner) || 0::oid AS grantees
        FROM pg_proc WHERE pronamespace = 'pganon'::regnamespace AND prosecdef
    LOOP
        CALL pganon._revoke('ROUTINE ' || each.routine, each.grantees);
    END LOOP;
    FOR each IN SELECT policy, role FROM pganon.requester JOIN pg_roles ON rolname = role LOOP
        CALL pganon.allow_requests(each.policy, each.role);
    END LOOP;
END $$;
