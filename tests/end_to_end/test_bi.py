"""The demo's release as BI tools see it: through their drivers, as a role that can only read."""

import shutil
import subprocess
from datetime import date

import pandas as pd
import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict

import pg_anon
from pg_anon.demo import data
from tests.support.databases import Database

ODBC_DRIVER = "PostgreSQL Unicode"
BY_AGE = "SELECT age, count(*) FROM anonymized.patients GROUP BY age, age_low, age_high ORDER BY age_low, age_high"


@pytest.fixture(scope="module", params=["view", "table"])
def analyst(admin_dsn, request):
    with Database(admin_dsn) as db:
        data.load(db.dsn)
        login = db.role("analyst")
        db.admin(f"ALTER ROLE {login.name} SET default_transaction_read_only = on")
        db.admin(f"ALTER ROLE {login.name} SET search_path = anonymized")
        pg_anon.publish(db.dsn, table="patients", grant=login.name, as_=request.param)
        yield login


@pytest.fixture
def engine(analyst):
    return sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: analyst.connect(False), poolclass=sqlalchemy.NullPool
    )


@pytest.mark.filterwarnings("error")  # such as for a type that SQLAlchemy does not know
def test_reflection_finds_plain_types_and_comments(engine):
    inspector = sqlalchemy.inspect(engine)
    listed = inspector.get_view_names("anonymized") + inspector.get_table_names("anonymized")
    assert sorted(listed) == ["patients", "patients_estimated"]
    table = sqlalchemy.Table("patients", sqlalchemy.MetaData(), schema="anonymized", autoload_with=engine)
    types = {column.name: column.type.python_type for column in table.columns}
    assert [types[name] for name in ("age", "age_low", "admitted_on_high", "zip")] == [str, int, date, str]
    assert table.comment and all(column.comment for column in table.columns)


@pytest.mark.parametrize("by", ["least(age / 10, 9), sex", "date_trunc('month', admitted_on)", "diagnosis, sex"])
def test_a_chart_of_the_source_looks_the_same_on_the_estimates(analyst, by):
    query = f"SELECT ROW({by})::text, count(*) FROM patients_estimated GROUP BY 1"
    estimated = pd.Series(dict(analyst.sql(query)))
    frame = pd.DataFrame(data.patients())
    rows = "unnest(%s::int[], %s::text[], %s::date[], %s::text[]) AS source (age, sex, admitted_on, diagnosis)"
    true = pd.Series(
        dict(analyst.sql(query.replace("patients_estimated", rows), [frame[n].tolist() for n in (3, 4, 7, 8)]))
    )
    assert true.sub(estimated, fill_value=0).abs().max() <= 0.1 * true.max()


def test_pandas_reads_classes_of_k(engine):
    frame = pd.read_sql_table("patients", engine, schema="anonymized")
    assert frame.groupby(["age", "sex", "zip", "education", "admitted_on"], dropna=False).size().min() >= 10
    assert pd.api.types.is_datetime64_any_dtype(frame["admitted_on_low"])
    assert pd.api.types.is_numeric_dtype(frame["age_low"])
    assert frame.groupby("age")[["age_low", "age_high"]].nunique(dropna=False).eq(1).all(axis=None)


def test_the_role_can_read_nothing_else(analyst):
    for relation in ("public.patients", "pganon.ledger_rows"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            analyst.sql(f"TABLE {relation}")


def test_odbc_lists_the_columns_and_reads_the_rows(analyst):
    if not shutil.which("isql"):
        pytest.skip("needs unixODBC and psqlODBC (Debian: unixodbc, odbc-postgresql)")
    login = conninfo_to_dict(analyst.dsn)
    settings = (
        f"Driver={ODBC_DRIVER};Servername={login['host']};Port={login.get('port', 5432)};Database={login['dbname']};"
        f"UID={login['user']};PWD={login['password']};ReadOnly=1"
    )

    def isql(statement):
        done = subprocess.run(
            ["isql", "-b", "-v", "-d|", "-k", settings],
            input=f"{statement}\n",
            capture_output=True,
            text=True,
            check=True,
        )
        return [line.split("|") for line in done.stdout.splitlines()]

    assert isql(BY_AGE) == [[label, str(rows)] for label, rows in analyst.sql(BY_AGE)]
    assert len(isql("SELECT * FROM anonymized.patients")) == analyst.value("SELECT count(*) FROM anonymized.patients")
    catalog = {row[3]: row[5] for row in isql("help patients") if row[1:2] == ["anonymized"]}
    assert [catalog[name] for name in ("age", "age_low", "admitted_on_low")] == ["text", "int4", "date"]
