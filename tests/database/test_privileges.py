"""Nobody reads anything until it is granted, and verify reports a reader who can read too much."""

import pytest
from psycopg import errors

from pg_anon.errors import UsageError
from tests.support.clinic import Clinic

REACH = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('pganon', 'anonymized') AND relkind IN ('r', 'v', 'S')
      AND has_table_privilege(%(role)s, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
    UNION ALL SELECT nspname FROM pg_namespace
    WHERE nspname IN ('pganon', 'anonymized') AND has_schema_privilege(%(role)s, oid, 'USAGE, CREATE')
    UNION ALL SELECT proname FROM pg_proc
    WHERE pronamespace = 'pganon'::regnamespace AND prosecdef AND has_function_privilege(%(role)s, oid, 'EXECUTE')
    ORDER BY 1"""


def reach(db, login):
    return [name for (name,) in db.sql(REACH, {"role": login.name})]


def test_default_privileges_hand_out_nothing(db):
    outsider, analyst = db.role("outsider"), db.role("analyst")
    for kind in ("TABLES", "SEQUENCES", "ROUTINES", "SCHEMAS"):
        db.sql(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {outsider.name}, PUBLIC")
    clinic = Clinic(db)
    assert reach(db, outsider) == []
    clinic.publish()
    assert reach(db, analyst) == reach(db, outsider) == []
    for form in ("view", "table", "view"):
        clinic.publish(as_=form, grant=analyst.name)
        assert reach(db, outsider) == []
        assert reach(db, analyst) == ["anonymized", "anonymized.visits"]
        with pytest.raises((errors.InsufficientPrivilege, errors.ObjectNotInPrerequisiteState)):
            analyst.sql("DELETE FROM anonymized.visits")


def test_grants_made_by_hand_survive_a_change_of_form(db):
    clinic, lead, intern = Clinic(db), db.role("Team Lead"), db.role("intern")
    clinic.publish()
    db.sql(
        f"""GRANT USAGE ON SCHEMA anonymized TO PUBLIC; GRANT SELECT (age) ON anonymized.visits TO {intern.name};
            GRANT SELECT ON anonymized.visits TO "{lead.name}" WITH GRANT OPTION"""
    )
    rows = clinic.publish(as_="table").rows_published
    assert len(intern.sql("SELECT age FROM anonymized.visits")) == rows
    with pytest.raises(errors.InsufficientPrivilege):
        intern.sql("SELECT diagnosis FROM anonymized.visits")
    assert lead.value("SELECT has_table_privilege('anonymized.visits', 'SELECT WITH GRANT OPTION')")


def test_a_grant_to_an_unknown_role_or_of_a_preview_is_refused(db):
    clinic, analyst = Clinic(db), db.role("analyst")
    with pytest.raises(UsageError, match="no role"):
        clinic.publish(grant="nobody")
    db.sql("UPDATE pganon.policy SET approved = false")
    with pytest.raises(UsageError, match="preview cannot be granted"):
        clinic.publish(grant=analyst.name)
    clinic.apply()
    clinic.publish(grant=analyst.name)
    db.sql("UPDATE pganon.policy SET approved = false")
    with pytest.raises(UsageError, match="preview would replace"):
        clinic.publish()


def test_the_audit_reports_a_reader_of_the_source_the_storage_or_the_ledger(db, cli):
    clinic, analyst, etl = Clinic(db), db.role("analyst"), db.role("etl")
    storage = f"pganon.release_{clinic.publish(grant=analyst.name).id}"
    db.sql(f"GRANT SELECT ON visits TO {etl.name}")
    assert clinic.verify().passed, "etl reads the source, but not the release"
    for right, grantee, exposed in (
        ("SELECT ON visits", analyst.name, "public.visits"),
        ("SELECT (age) ON visits", "PUBLIC", "public.visits"),
        (f"SELECT ON {storage}", analyst.name, storage),
        ("SELECT ON pganon.ledger_rows", analyst.name, "pganon.ledger_rows"),
        (etl.name, analyst.name, "public.visits"),
        ("pg_read_all_data", analyst.name, "pganon.ledger_rows"),
    ):
        db.admin(f"GRANT {right} TO {grantee}")
        result = cli("verify", "visits")
        assert result.exit_code == 1, right
        assert f"{analyst.name} can read" in result.stdout
        assert exposed in result.stdout
        db.admin(f"REVOKE {right} FROM {grantee}")
    assert clinic.verify().passed
    assert any(f"{etl.name} can read" in warning for warning in clinic.publish(grant=etl.name).warnings)
