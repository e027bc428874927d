"""Tables as they really are."""

import pytest

import pg_anon
from pg_anon import DatabaseError, UsageError
from tests.support.tables import KEEP, QUASI, SENSITIVE, class_sizes, create, is_published, publish


def test_awkward_names(db, cli):
    db.sql(
        """CREATE SCHEMA "Ward A";
           CREATE TABLE "Ward A"."Patients" (
               "it's $1" int PRIMARY KEY, "Birth Date" date, "select" text, "年龄" int, "50%" text, "a""b" text,
               class int, n int
           );
           INSERT INTO "Ward A"."Patients"
           SELECT n, date '1980-01-01' + n * 9, 'x' || mod(n, 2), n, 's' || mod(n, 3), 'k', 1, 2
           FROM generate_series(1, 40) n"""
    )
    columns = dict.fromkeys(["Birth Date", "select", "年龄", "class"], QUASI) | {
        "50%": SENSITIVE,
        'a"b': KEEP,
        "n": KEEP,
    }
    publish(db, columns, table='"Ward A"."Patients"', k=4, t=0.5)
    db.sql('UPDATE "Ward A"."Patients" SET "年龄" = 7 WHERE "年龄" = 30')
    assert cli("publish", "--table", '"Ward A"."Patients"').exit_code == 0
    assert min(class_sizes(db, "Birth Date_low", "select", "年龄", 'a"b', release="Patients").values()) >= 4
    assert cli("verify", "Patients").exit_code == 0
    assert cli("verify", "--table", 'anonymized."Patients"', "--quasi", "Birth Date, 年龄", "--k", 4).exit_code == 0


def test_one_table_name_in_two_schemas(db):
    db.sql("CREATE SCHEMA east; CREATE SCHEMA west")
    create(db, "x text", "ee", table="east.patients")
    create(db, "x text", "www", table="west.patients")
    publish(db, {"x": QUASI}, table="east.patients")
    with pytest.raises(UsageError, match=r"east\.patients.*name"):
        publish(db, {"x": QUASI}, table="west.patients")
    with pytest.raises(UsageError, match=r"east\.patients.*--name"):
        pg_anon.publish(db.dsn, table="west.patients")
    publish(db, {"x": QUASI}, table="west.patients", name="west", fresh=False)
    assert class_sizes(db, "x", release="patients") == {("e",): 2}
    assert class_sizes(db, "x", release="west") == {("w",): 3}


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_someone_elses_object_is_untouched(db, kind):
    create(db, "x text", "aa")
    db.sql(f"CREATE SCHEMA anonymized; CREATE {kind} anonymized.source AS SELECT 'mine' AS x")
    with pytest.raises(UsageError, match="not a release that pg-anon wrote"):
        publish(db, {"x": QUASI})
    assert db.sql("TABLE anonymized.source") == [("mine",)]


@pytest.mark.parametrize("form", ["view", "table"])
def test_a_renamed_release_is_never_left_behind(db, cli, form):
    create(db, "x text", "aa")
    publish(db, {"x": QUASI}, **{"as": form})
    db.sql(f"ALTER {form} anonymized.source RENAME TO moved")
    assert "anonymized.moved still shows its rows" in cli("publish", "--table", "source").stderr
    withdrawn = cli("withdraw", "source").exit_code == 0
    assert withdrawn == (db.sql("TABLE anonymized.moved") == [])
    db.sql(f"DROP {form} anonymized.moved")
    assert cli("publish", "--table", "source").exit_code == 0


def test_a_key_of_another_type_continues_the_series(db, cli):
    create(db, "x text, id int", [("a", 1), ("a", 2)])
    publish(db, {"x": QUASI}, key="id", max_gone=1)
    db.sql("ALTER TABLE source ALTER id TYPE numeric")
    assert "recognised by their content" in cli("publish", "--table", "source").stderr
    query = "SELECT id::int, x FROM source"
    pg_anon.apply_policy(db.dsn, {"name": "source", "query": query, "key": "id", "k": 2, "columns": {"x": QUASI}})
    assert pg_anon.publish(db.dsn, name="source").rows_carried == 2


def test_names_are_never_cut_or_doubled(db):
    long = "é" * 31 + "x"
    create(db, f'"{long}" int, age int, age_low int', [(1, 1, 1)] * 2)
    with pytest.raises(UsageError, match="longer than 63 bytes"):
        publish(db, {long: QUASI})
    with pytest.raises(UsageError, match=r"age_low.*also releases"):
        publish(db, {"age": QUASI, "age_low": KEEP})
    publish(db, {"age": QUASI, long: KEEP})
    assert class_sizes(db, long, "age_low") == {(1, 1): 2}


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE VIEW other AS TABLE source",
        "CREATE MATERIALIZED VIEW other AS TABLE source",
        "CREATE TABLE other (x int); ALTER TABLE source INHERIT other",
        "CREATE FOREIGN TABLE other (x int) SERVER files OPTIONS (program 'seq 0 5')",
    ],
)
def test_kinds_of_source(db, definition):
    create(db, "x int", range(6))
    db.admin("CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw")
    db.admin(f'{definition}; GRANT SELECT ON other TO "{db.name}"')
    publish(db, {"x": QUASI}, table="other", k=3)
    assert class_sizes(db, "x", release="other") == {("<=2",): 3, ("3+",): 3}


def test_a_query_is_read_on_the_users_search_path(db):
    create(db, "x int", range(9))
    db.sql("CREATE FUNCTION half(int) RETURNS int RETURN $1 / 2")
    db.sql("CREATE FUNCTION halved(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN half(n); END'")
    query = "SELECT halved(x) AS x FROM source WHERE x::text NOT LIKE '8%' -- a comment\n;"
    pg_anon.apply_policy(db.dsn, {"name": "halves", "query": query, "k": 2, "columns": {"x": QUASI}})
    assert pg_anon.publish(db.dsn, query=query, name="halves").loss == 0
    assert class_sizes(db, "x", release="halves") == {(str(n),): 2 for n in range(4)}


@pytest.mark.parametrize(
    "query", ["SELECT 1 AS x; DROP TABLE source", "DELETE FROM source RETURNING x", "SELECT x FROM nope"]
)
def test_a_query_is_one_select(db, query):
    create(db, "x int", range(9))
    with pytest.raises(UsageError, match="query is not valid"):
        pg_anon.publish(db.dsn, query=query, name="q")
    assert db.value("SELECT count(*) FROM source") == 9


def test_generated_domain_and_enum_columns(db):
    db.sql("CREATE DOMAIN years AS smallint NOT NULL CHECK (VALUE > 3); CREATE DOMAIN age AS years")
    db.sql("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    columns = "x age, m mood, s mood, b bool, c char(5), twice int GENERATED ALWAYS AS (x * 2) STORED"
    create(db, columns, [(4, "sad", "sad", True, "ab"), (7, "sad", "glad", True, "ab")])
    publish(db, {"x": QUASI | {"step": 10}, "s": SENSITIVE} | dict.fromkeys(["m", "b", "c", "twice"], QUASI))
    assert class_sizes(db, "x", "x_low", "m", "b", "c", "twice") == {("0-9", 0, "sad", "true", "ab", "*"): 2}
    assert db.value("SELECT array[pg_typeof(x_low), pg_typeof(s)]::text FROM anonymized.source") == "{smallint,mood}"


def test_only_the_policys_columns_are_read(db):
    others = ", ".join(f"n AS c{n}" for n in range(797))
    db.admin(
        f"""CREATE TABLE source AS SELECT n AS x, n % 2 AS s, 1 AS kept, {others} FROM generate_series(1, 20) n;
            GRANT SELECT (x, s, kept) ON source TO "{db.name}" """
    )
    assert publish(db, {"x": QUASI, "s": SENSITIVE, "kept": KEEP}).rows_published == 20


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_seventy_yes_no_columns(db, method):
    names = [f"b{n}" for n in range(70)]
    patterns = [(True,) + (False,) * 69, (False,) * 70, (False,) * 69 + (True,)]
    create(db, ", ".join(f"{name} bool" for name in names), patterns * 3)
    release = publish(db, dict.fromkeys(names, QUASI), k=3, method=method)
    assert (release.loss, list(class_sizes(db, *names).values())) == (0, [3, 3, 3])


def test_a_new_column_is_mentioned_and_not_released(db, cli):
    create(db, "x text", "aa")
    publish(db, {"x": QUASI})
    db.sql("ALTER TABLE source ADD ssn text DEFAULT '078-05-1120'")
    assert "ssn" in cli("publish", "--table", "source").stdout
    assert db.sql("TABLE anonymized.source") == [("a",), ("a",)]


def test_a_renamed_column_is_refused_with_the_nearest_name(db, cli):
    create(db, "postcode text", "aa")
    publish(db, {"postcode": QUASI})
    db.sql("ALTER TABLE source RENAME postcode TO post_code")
    result = cli("publish", "--table", "source")
    assert (result.exit_code, 'Did you mean "post_code"?' in result.stderr) == (2, True)
    assert class_sizes(db, "postcode") == {("a",): 2}


def test_row_level_security_is_refused(db):
    create(db, "x int", range(20))
    db.sql(
        """ALTER TABLE source ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
           CREATE POLICY some_rows ON source USING (x < 10)"""
    )
    with pytest.raises(DatabaseError, match="Row-level security"):
        publish(db, {"x": QUASI})
    assert not is_published(db)


@pytest.mark.parametrize("method", ["kam-rct", "full-domain", "weighted-buckets"])
def test_the_order_of_the_source_leaves_no_trace(db, method):
    rows = [(n % 7, f"s{n % 3}", ["1.0", "1.00", "2"][n // 21 % 3]) for n in range(63)]
    stored = []
    for table, order in (("up", rows), ("down", rows[::-1])):
        create(db, "x int, s text, kept numeric", order, table=table)
        publish(db, {"x": QUASI, "s": SENSITIVE, "kept": KEEP}, table=table, method=method, k=3)
        stored.append(db.sql(f"SELECT x_low, x_high, s, kept::text FROM anonymized.{table}"))
    assert stored[0] == stored[1] == sorted(stored[0])


def test_kept_columns_of_any_type_are_unchanged(db):
    row = (1, '{"b": 1,  "a": [2]}', "[0:1]={1,NULL}", b"\x00\xff", "(1,2)", "1.50", None)
    create(db, "x int, j json, a int[], b bytea, p point, m numeric(5, 2), v varchar(3)", [row] * 2)
    publish(db, {"x": QUASI} | dict.fromkeys("jabpmv", KEEP))
    printed = "SELECT (j, a, b, p, m, v)::text FROM {}"
    assert db.sql(printed.format("anonymized.source")) == db.sql(printed.format("source"))
    types = """SELECT atttypid, atttypmod FROM pg_attribute
               WHERE attrelid = %s::regclass AND attname ~ '^[jabpmv]$' ORDER BY attname"""
    assert db.sql(types, ["anonymized.source"]) == db.sql(types, ["source"])


@pytest.mark.parametrize("role", [KEEP, SENSITIVE])
@pytest.mark.parametrize(
    ("constraint", "table"),
    [
        ("ALTER TABLE source ADD PRIMARY KEY (email)", "source"),
        ("ALTER TABLE source ADD PRIMARY KEY (email, x)", "source"),
        ("ALTER TABLE source ADD UNIQUE (email)", "source"),
        ("CREATE UNIQUE INDEX ON source (lower(email))", "source"),
        ("ALTER TABLE source ADD UNIQUE (email); CREATE VIEW other AS TABLE source", "other"),
    ],
)
def test_a_key_cannot_be_released(db, constraint, table, role):
    create(db, "x int, email text", [(1, "a"), (1, "b")])
    db.sql(constraint)
    with pytest.raises(UsageError, match=r'"email".*key'):
        publish(db, {"x": QUASI, "email": role}, table=table)


def test_a_primary_key_that_repeats_in_an_heir_is_no_key(db):
    db.sql(
        """CREATE TABLE source (id int PRIMARY KEY, x text); CREATE TABLE heir () INHERITS (source);
           INSERT INTO source VALUES (1, 'a'); INSERT INTO heir VALUES (1, 'a')"""
    )
    release = publish(db, {"x": QUASI})
    assert (release.rows_published, "no primary key" in release.warnings[0]) == (2, True)


def test_a_key_that_repeats_is_refused(db):
    create(db, "x int, id text", [(1, "a"), (1, "a"), (1, "b")])
    with pytest.raises(UsageError, match=r"key \(id\) is repeated"):
        publish(db, {"x": QUASI}, key="id")


def test_a_source_of_many_pages_is_read_in_order(db, monkeypatch):
    monkeypatch.setattr("pg_anon.db.source.reader.PAGES", 2)
    create(db, "x int, y text", [(n % 50 or None, None if n < 900 else f"v{n % 4}") for n in range(3000)])
    assert publish(db, {"x": QUASI, "y": QUASI, "tag": KEEP}).loss == 0
    differing = """SELECT count(*) FROM anonymized.source r JOIN source s USING (tag)
                   WHERE (x_low, r.y) IS DISTINCT FROM (s.x, s.y)"""
    assert db.value(differing) == 0
