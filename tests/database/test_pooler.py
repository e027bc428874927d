"""Behind PgBouncer in transaction mode, everything works and nothing reaches the next client."""

import pytest

import pg_anon
from tests.support.clinic import COLUMNS, Clinic
from tests.support.pooler import pgbouncer

# PgBouncer itself sets application_name for each client that has one, and PL/pgSQL's settings appear once it is loaded.
SESSION = """
    SELECT pg_backend_pid(), current_user::text, ARRAY(SELECT pg_listening_channels()),
           ARRAY(SELECT name || '=' || setting FROM pg_settings
                 WHERE name <> 'application_name' AND name NOT LIKE 'plpgsql.%' ORDER BY name),
           ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
           ARRAY(SELECT proname::text FROM pg_proc WHERE pronamespace = pg_my_temp_schema()),
           ARRAY(SELECT name FROM pg_cursors UNION ALL SELECT name FROM pg_prepared_statements),
           (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""


@pytest.fixture
def clinic(own_server):
    return Clinic(own_server.database())


def test_no_command_leaves_anything_on_the_one_pooled_session(own_server, clinic, tmp_path):
    db = clinic.db
    with pgbouncer(own_server, db, pool_size=1) as pooled:
        before, dsn = pooled.sql(SESSION), pooled.dsn
        query = {"name": "asked", "query": "SELECT * FROM visits", "key": ["id"]}
        for command in (
            lambda: pg_anon.apply_policy(dsn, query | {"k": 5, "accept": "Rows count", "columns": COLUMNS}),
            lambda: pg_anon.plan(dsn, name="asked", jobs=1),
            lambda: pg_anon.publish(dsn, table="visits", jobs=1),
            lambda: pg_anon.publish(dsn, table="visits", jobs=1),
            lambda: pg_anon.verify(dsn, "visits"),
            lambda: pg_anon.verify(dsn, table="visits", quasi=["sex"], k=2),
            lambda: pg_anon.report(dsn, "visits"),
            lambda: pg_anon.export(dsn, "visits", tmp_path / "visits.csv"),
            lambda: pg_anon.withdraw(dsn, "visits"),
        ):
            clinic.add(10)
            command()
            assert pooled.sql(SESSION) == before
        assert [entry.number for entry in pg_anon.releases(dsn)] == [1, 2]

        pooled.sql("CREATE TEMPORARY TABLE left_behind ()")
        assert pooled.sql(SESSION) != before, "the next client does see what a careless one leaves"


def test_a_member_does_not_leave_the_owners_role_behind(own_server, clinic):
    db, member = clinic.db, clinic.db.role("member")
    member.dbname = db.dbname
    db.admin(f"ALTER ROLE {member.name} NOINHERIT; GRANT {db.name} TO {member.name}")
    with pgbouncer(own_server, member, pool_size=1) as pooled:
        assert [pg_anon.publish(pooled.dsn, table="visits", jobs=1).number for _ in range(2)] == [1, 2]
        assert pooled.value("SELECT current_user") == member.name


def test_the_worker_serves_through_two_pooled_sessions(own_server, clinic):
    with pgbouncer(own_server, clinic.db, pool_size=2) as pooled:
        pooled.sql("CALL pganon.request_release('visits')")
        [request] = pg_anon.worker(pooled.dsn, once=True, jobs=1)
        assert (request.attempts, request.error) == (1, None)
        with pooled.connect(autocommit=False) as one, pooled.connect(autocommit=False) as other:
            for conn in (one, other):
                _, _, channels, _, tables, _, _, locks = conn.execute(SESSION).fetchone()
                assert (channels, tables, locks) == ([], [], 0)
