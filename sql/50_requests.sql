-- Asking for a release from SQL. A request carries a policy's name and nothing else.

CREATE OR REPLACE FUNCTION pganon._may_request(policy_name text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._is_publisher() OR EXISTS (
        SELECT FROM pganon.requester JOIN pg_roles ON rolname = role
        WHERE policy = policy_name AND pganon._acts_as(quote_ident(session_user)::regrole, pg_roles.oid)
    )
$$;

CREATE OR REPLACE PROCEDURE pganon.request_release(policy_name text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pganon._may_request(policy_name) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('Role %I may not request the release "%s"', session_user, policy_name),
            HINT = 'The publisher gives that right with CALL pganon.allow_requests(policy, role).';
    ELSIF NOT EXISTS (SELECT FROM pganon.policy WHERE name = policy_name AND approved) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('There is no approved policy named "%s"', policy_name),
            HINT = 'The publisher approves one with pg-anon policy apply or pg-anon policy approve.';
    END IF;
    -- A request that is still queued will serve this caller too. The lock keeps it queued until the caller commits.
    PERFORM FROM pganon.request WHERE policy = policy_name AND state = 'queued' FOR SHARE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO pganon.request (policy) VALUES (policy_name);
    END IF;
    PERFORM pg_notify('pganon_requests', '');
END $$;

CREATE OR REPLACE VIEW pganon.requests WITH (security_barrier) AS
SELECT id, policy, state, error, requested_by, requested_at, finished_at, release
FROM pganon.request WHERE pganon._may_request(policy);

CREATE OR REPLACE PROCEDURE pganon.allow_requests(policy_name text, role_name text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO pganon.requester VALUES (policy_name, role_name) ON CONFLICT DO NOTHING;
    EXECUTE format($grants$
        GRANT USAGE ON SCHEMA pganon TO %1$s;
        GRANT EXECUTE ON ROUTINE pganon.request_release, pganon._may_request TO %1$s;
        GRANT SELECT ON pganon.requests TO %1$s
    $grants$, quote_ident(role_name)::regrole);
END $$;

CREATE OR REPLACE PROCEDURE pganon.deny_requests(policy_name text, role_name text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM pganon.requester WHERE (policy, role) = (policy_name, role_name)
$$;
