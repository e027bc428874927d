"""Who can still read what: the audit's fine points, withdrawals, and what a requester is told."""

import pytest
from psycopg import errors

import pg_anon
from pg_anon.errors import DatabaseError
from tests.support.clinic import Clinic


def findings(clinic):
    return next(check.detail for check in clinic.verify().checks if check.check_name == "privileges")


def test_row_security_that_hides_every_row_is_no_access(db):
    clinic, analyst, other = Clinic(db), db.role("analyst"), db.role("other")
    clinic.publish(grant=analyst.name)
    db.sql(f"GRANT SELECT ON visits TO {analyst.name}")
    for change in (
        "SELECT",
        "ALTER TABLE visits ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY nothing ON visits USING (false)",
        f"CREATE POLICY others ON visits TO {other.name} USING (true)",
        "CREATE POLICY updates ON visits FOR UPDATE USING (true)",
        "CREATE POLICY few ON visits FOR SELECT USING (age > 70)",
        "CREATE POLICY closed ON visits AS RESTRICTIVE USING (false)",
        f"ALTER ROLE {analyst.name} BYPASSRLS",
    ):
        db.admin(change)
        assert bool(findings(clinic)) == bool(analyst.sql("TABLE visits")), change
    assert "public.visits" in findings(clinic)


def test_the_catalog_is_private_except_for_policies_hierarchies_and_requests(db):
    clinic, analyst = Clinic(db), db.role("analyst")
    clinic.publish(grant=analyst.name)
    db.sql("CALL pganon.allow_requests('visits', %s)", [analyst.name])
    db.sql(f"GRANT SELECT ON pganon.policy, pganon.policy_column, pganon.hierarchy_node TO {analyst.name}")
    assert not findings(clinic)
    db.sql(f"CREATE TABLE pganon.added_later (); GRANT SELECT ON pganon.added_later TO {analyst.name}")
    assert "pganon.added_later" in findings(clinic)


def test_a_reader_of_the_estimates_alone_is_audited_and_named_by_withdraw(db):
    clinic, analyst = Clinic(db, estimates=True), db.role("analyst")
    clinic.publish()
    db.sql(f"GRANT USAGE ON SCHEMA anonymized TO {analyst.name}; GRANT SELECT ON visits TO {analyst.name}")
    assert not findings(clinic)
    db.sql(f"GRANT SELECT ON anonymized.visits_estimated TO {analyst.name}")
    assert "public.visits" in findings(clinic)
    with analyst.connect(autocommit=False) as reading:
        reading.execute("DECLARE rows CURSOR FOR TABLE anonymized.visits_estimated")
        assert pg_anon.withdraw(db.dsn, "visits").sessions == [f"session {reading.info.backend_pid} ({analyst.name})"]


def test_an_owner_who_created_the_roles_sets_up_without_a_superuser_and_is_no_reader(own_server):
    db = own_server.database()
    clinic = Clinic(db)
    db.admin(f"ALTER ROLE {db.name} CREATEROLE")
    db.sql(
        """DROP SCHEMA pganon CASCADE; CREATE ROLE publisher LOGIN; CREATE ROLE analyst LOGIN;
           GRANT publisher TO CURRENT_USER;
           CREATE SCHEMA pganon AUTHORIZATION publisher; CREATE SCHEMA anonymized AUTHORIZATION publisher;
           GRANT SELECT ON public.visits TO publisher;
           REVOKE publisher FROM CURRENT_USER"""
    )
    dsn = own_server.dsn("publisher", db.dbname)
    pg_anon.apply_policy(
        dsn, {"table": "visits", "k": 5, "accept": "Rows count", "columns": {"age": {"role": "quasi"}}}
    )
    pg_anon.publish(dsn, table="visits", grant="analyst", jobs=1)
    assert pg_anon.verify(dsn, "visits").passed
    with pytest.raises(DatabaseError, match='GRANT "publisher"'):
        clinic.verify()

    db.sql("GRANT analyst TO CURRENT_USER")
    assert f"{db.name} can read public.visits" in pg_anon.verify(dsn, "visits").failures


def test_a_closed_schema_affects_only_its_own_policy(db):
    clinic, stranger = Clinic(db), db.role("stranger")
    db.sql("CREATE SCHEMA hr; CREATE TABLE hr.staff AS TABLE visits")
    clinic.apply(table="hr.staff")
    db.admin(f"ALTER SCHEMA hr OWNER TO {stranger.name}")
    assert clinic.publish().number == 1
    with pytest.raises(DatabaseError, match="permission denied for schema hr"):
        clinic.publish(table=None, name="staff")


@pytest.mark.parametrize("form", ["view", "table"])
def test_withdraw_names_the_sessions_that_can_still_read(db, cli, form):
    clinic, analyst = Clinic(db), db.role("analyst")
    clinic.publish(grant=analyst.name, as_=form)
    with analyst.connect(autocommit=False) as reading, analyst.connect(autocommit=False) as idle:
        reading.execute("DECLARE rows CURSOR FOR TABLE anonymized.visits")
        idle.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
        said = cli("withdraw", "visits").stdout
        assert f"session {reading.info.backend_pid} ({analyst.name})" in said
        assert "are gone" not in said
        assert reading.execute("FETCH 1 FROM rows").fetchall()

        assert f"session {idle.info.backend_pid} " not in said
        with pytest.raises(errors.InsufficientPrivilege):
            idle.execute("TABLE anonymized.visits")
    assert "are gone" in cli("withdraw", "visits").stdout


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("UPDATE visits SET job = 'astronaut'", 'hierarchy "job" lacks'),
        ("ALTER TABLE visits ALTER note TYPE int USING 0", "query is not valid"),
    ],
)
def test_a_requester_reads_nothing_of_the_policys_query(db, fault, told):
    clinic, etl = Clinic(db), db.role("etl")
    db.sql("ALTER TABLE visits ADD note text; UPDATE visits SET note = ''")
    clinic.apply(table=None, name="visits", query="SELECT * FROM visits WHERE note <> 'Jane Doe'", key=["id"])
    db.sql("CALL pganon.allow_requests('visits', %s)", [etl.name])
    db.sql(fault)
    etl.sql("CALL pganon.request_release('visits')")
    [request] = pg_anon.worker(db.dsn, once=True, jobs=1)
    error = etl.value("SELECT error FROM pganon.requests")
    assert told in error
    assert "Jane Doe" in request.error, "the publisher gets the whole message"
    assert not any(word in error for word in ("Jane", "SELECT", "astronaut"))
