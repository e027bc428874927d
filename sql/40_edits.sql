-- What keeps hierarchies and policies sound when they are edited with plain SQL.

CREATE OR REPLACE FUNCTION pganon._is_publisher() RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._acts_as(quote_ident(session_user)::regrole, nspowner) FROM pg_namespace WHERE nspname = 'pganon'
$$;

-- One new version for each transaction that changes anything.
CREATE OR REPLACE FUNCTION pganon._count_version() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.version := OLD.version + (OLD.changed_at <> now())::int;
    NEW.changed_at := now();
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER count_version BEFORE UPDATE ON pganon.policy
FOR EACH ROW EXECUTE FUNCTION pganon._count_version();
CREATE OR REPLACE TRIGGER count_version BEFORE UPDATE ON pganon.hierarchy
FOR EACH ROW EXECUTE FUNCTION pganon._count_version();

-- The worker reads with the publisher's rights, so it must never run what someone else wrote.
-- A publisher who edits an approved policy thereby approves its new version, and the record says so.
CREATE OR REPLACE FUNCTION pganon._only_publishers_approve() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.approved := NEW.approved AND pganon._is_publisher();
    NEW.approved_by := CASE WHEN NEW.approved THEN session_user END;
    NEW.approved_at := CASE WHEN NEW.approved THEN now() END;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER only_publishers_approve BEFORE INSERT OR UPDATE ON pganon.policy
FOR EACH ROW EXECUTE FUNCTION pganon._only_publishers_approve();

CREATE OR REPLACE FUNCTION pganon._column_changed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE pganon.policy SET changed_at = now() WHERE name IN (OLD.policy, NEW.policy);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER column_changed AFTER INSERT OR UPDATE OR DELETE ON pganon.policy_column
FOR EACH ROW EXECUTE FUNCTION pganon._column_changed();

CREATE OR REPLACE FUNCTION pganon._nodes_changed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
DECLARE
    tree text;
    lost text;
BEGIN
    FOR tree IN
        UPDATE pganon.hierarchy SET changed_at = now() WHERE name IN (SELECT hierarchy FROM changed) RETURNING name
    LOOP
        WITH RECURSIVE nodes AS MATERIALIZED (SELECT * FROM pganon.hierarchy_node WHERE hierarchy = tree),
        rooted AS (
            SELECT id FROM nodes WHERE parent IS NULL
            UNION ALL SELECT nodes.id FROM nodes JOIN rooted ON parent = rooted.id
        )
        SELECT label INTO lost FROM nodes
        WHERE NOT EXISTS (SELECT FROM rooted WHERE rooted.id = nodes.id)
        ORDER BY id IN (SELECT id FROM changed) DESC LIMIT 1;
        IF FOUND THEN
            RAISE check_violation USING
                MESSAGE = format('Node "%s" of hierarchy "%s" would be its own ancestor', lost, tree),
                HINT = 'Give it a parent that is not below it.';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER nodes_added AFTER INSERT ON pganon.hierarchy_node
REFERENCING NEW TABLE AS changed EXECUTE FUNCTION pganon._nodes_changed();
CREATE OR REPLACE TRIGGER nodes_moved AFTER UPDATE ON pganon.hierarchy_node
REFERENCING NEW TABLE AS changed EXECUTE FUNCTION pganon._nodes_changed();
CREATE OR REPLACE TRIGGER nodes_removed AFTER DELETE ON pganon.hierarchy_node
REFERENCING OLD TABLE AS changed EXECUTE FUNCTION pganon._nodes_changed();
