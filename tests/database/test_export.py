import csv
import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pg_anon

ONE_MORE_ROW = "INSERT INTO pganon.release_1_rows SELECT * FROM pganon.release_1_rows LIMIT 1"


def publish(db, kept=None, **settings):
    """Forty rows. `kept` has the SQL for each further column, in which n is the row's number."""
    kept = kept or {}
    more = "".join(f', {expression} AS "{name}"' for name, expression in kept.items())
    db.sql(f"CREATE TABLE t AS SELECT n - 20 AS degrees {more} FROM generate_series(1, 40) n")
    columns = {"degrees": {"role": "quasi"}} | {name: {"role": "keep", "accept": "Made up"} for name in kept}
    pg_anon.apply_policy(db.dsn, {"table": "t", "k": 5, "columns": columns} | settings)
    pg_anon.publish(db.dsn, table="t")


def cycling(texts):
    literals = ", ".join("NULL" if text is None else "'" + text.replace("'", "''") + "'" for text in texts)
    return f"(ARRAY[{literals}])[1 + n % {len(texts)}]"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def exports(db):
    return [event for entry in pg_anon.releases(db.dsn) for event in entry.events if event["action"] == "export"]


def test_both_formats_hold_the_views_rows_across_batches_and_are_logged(db, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("pg_anon.db.release.export.BATCH_BYTES", 1)
    texts = [
        "a,b",
        'say "hi"',
        "two\nlines\r\n",
        "back\\slash",
        "\\.",
        "年龄",
        "\ufeffmark",
        " padded ",
        "NULL",
        "",
        None,
    ]
    publish(db, {"note": cycling(texts)})
    rows = db.sql("TABLE anonymized.t")
    assert json.loads(cli("export", "t", "--output", tmp_path / "t.CSV", "--json").stdout)["rows"] == 40
    assert cli("export", "t", "--output", tmp_path / "t.bin", "--format", "parquet").exit_code == 0
    assert [(row["degrees_low"], row["note"]) for row in read_csv(tmp_path / "t.CSV")] == [
        ("" if row[1] is None else str(row[1]), row[3] or "") for row in rows
    ]
    assert [tuple(row.values()) for row in pq.read_table(tmp_path / "t.bin").to_pylist()] == rows
    assert [event["done_by"] for event in exports(db)] == [db.name] * 2


def test_no_cell_or_header_is_a_formula(db, tmp_path):
    written = {
        "=1+1": "'=1+1",
        "+A1": "'+A1",
        "-1+A1": "'-1+A1",
        "@SUM(A1)": "'@SUM(A1)",
        " =A1": "' =A1",
        "\t=A1": "'\t'=A1",
        "==A1;;-A1": "'==A1;;'-A1",
        "\uff1dA1": "'\uff1dA1",
        "a;=A1": "a;'=A1",
        "a\n=A1": "a\n'=A1",
        "a=b": "a=b",
        "-5": "-5",
    }
    publish(db, {"=cmd": cycling(list(written)), "change": "-n * 1.5", "tiny": "-1e-30::float8"})
    pg_anon.export(db.dsn, "t", tmp_path / "t.csv")
    rows = read_csv(tmp_path / "t.csv")
    assert {row["'=cmd"] for row in rows} == set(written.values())
    assert all(float(row["change"]) < 0 and row["tiny"] == "-1e-30" for row in rows)
    below_zero = [row for row in rows if row["degrees_high"].startswith("-") and row["degrees_low"]]
    assert {row["degrees"] == f"'{row['degrees_low']} to {row['degrees_high']}" for row in below_zero} == {True}


def test_text_that_a_spreadsheet_would_retype_is_pointed_out_or_marked(db, tmp_path):
    retyped, safe = {"1-5", "10-14", "2024-03", "02139", "1E5", "12345678901234567"}, {"30-34", "021**", "2139"}
    publish(db, {"code": cycling(sorted(retyped | safe)), "big": "12345678901234567"})
    [warning] = pg_anon.export(db.dsn, "t", tmp_path / "t.csv").warnings
    assert "code" in warning and "big" not in warning
    assert {row["code"] for row in read_csv(tmp_path / "t.csv")} == retyped | safe
    assert not pg_anon.export(db.dsn, "t", tmp_path / "t.csv", mark_text=True).warnings
    assert {row["code"] for row in read_csv(tmp_path / "t.csv")} == {f"'{text}" for text in retyped} | safe


def test_a_lone_null_is_no_blank_line(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT NULL::text AS sex FROM generate_series(1, 5)")
    pg_anon.apply_policy(db.dsn, {"table": "t", "k": 5, "columns": {"sex": {"role": "quasi"}}})
    pg_anon.publish(db.dsn, table="t")
    pg_anon.export(db.dsn, "t", tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv") == [{"sex": ""}] * 5


TYPED = {
    "true": (pa.bool_(), True),
    "-3::int2": (pa.int16(), -3),
    "9007199254740993": (pa.int64(), 2**53 + 1),
    "0.5::real": (pa.float32(), 0.5),
    "'-Infinity'::float8": (pa.float64(), -math.inf),
    "'NaN'::float8": (pa.float64(), pytest.approx(math.nan, nan_ok=True)),
    "-12.50::numeric(6, 2)": (pa.decimal128(38, 2), Decimal("-12.50")),
    "NULL::numeric": (pa.decimal128(38, 0), None),
    "'NaN'::numeric": (pa.float64(), pytest.approx(math.nan, nan_ok=True)),
    "date '0001-01-01'": (pa.date32(), date(1, 1, 1)),
    "time '10:30:00.25'": (pa.time64("us"), time(10, 30, 0, 250_000)),
    "timestamp '9999-12-31 10:00:00.5'": (pa.timestamp("us"), datetime(9999, 12, 31, 10, 0, 0, 500_000)),
    "timestamptz '2024-03-01 10:00+02'": (pa.timestamp("us", "UTC"), datetime(2024, 3, 1, 8, tzinfo=UTC)),
    "'\\x00ff'::bytea": (pa.binary(), b"\x00\xff"),
    "''::bytea": (pa.binary(), b""),
    "7::information_schema.cardinal_number": (pa.int32(), 7),
    """'{"a": 1}'::jsonb""": (pa.string(), '{"a": 1}'),
    "ARRAY[1, 2]": (pa.string(), "{1,2}"),
    "interval '1 month'": (pa.string(), "1 mon"),
}
ONLY_AS_TEXT = {
    "date 'infinity'": "infinity",
    "date '0044-03-15 BC'": "0044-03-15 BC",
    "timestamptz '-infinity'": "-infinity",
    "time '24:00'": "24:00:00",
    "1e40": "1" + "0" * 40,
}


def test_parquet_has_each_columns_type_or_else_its_exact_text(db, tmp_path):
    expected = TYPED | {expression: (pa.string(), text) for expression, text in ONLY_AS_TEXT.items()}
    publish(db, {f"c{n}": f"CASE WHEN n % 2 = 0 THEN {sql} END" for n, sql in enumerate(expected)})
    result = pg_anon.export(db.dsn, "t", tmp_path / "t.parquet")
    table = pq.read_table(tmp_path / "t.parquet")
    for n, (sql, (kind, cell)) in enumerate(expected.items()):
        assert (table[f"c{n}"].type, table[f"c{n}"].drop_null().to_pylist()) == (
            kind,
            [cell] * 20 * (cell is not None),
        ), sql
    assert len(result.warnings) == len(ONLY_AS_TEXT) and len(table.to_pandas()) == 40


@pytest.mark.parametrize(("state", "exit_code"), [("tampered", 1), ("withdrawn", 2), ("preview", 2)])
def test_a_refusal_leaves_the_old_file(db, cli, tmp_path, state, exit_code):
    if state == "preview":
        db.sql("CREATE TABLE t AS SELECT 20 + n % 30 AS age FROM generate_series(1, 200) n")
        pg_anon.publish(db.dsn, table="t")
    else:
        publish(db)
        pg_anon.withdraw(db.dsn, "t") if state == "withdrawn" else db.sql(ONE_MORE_ROW)
    (path := tmp_path / "t.csv").write_text("old")
    assert cli("export", "t", "--output", path).exit_code == exit_code
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path] and not exports(db)


def test_the_rows_exported_are_the_rows_verified(db, tmp_path):
    publish(db)

    def tamper(stage, done):
        if stage == "export" and done is None:
            db.sql(ONE_MORE_ROW)

    pg_anon.export(db.dsn, "t", tmp_path / "t.csv", progress=tamper)
    assert (len(read_csv(tmp_path / "t.csv")), db.value("SELECT count(*) FROM anonymized.t")) == (40, 41)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("trouble", ["withdrawn", "disk", "connection"])
def test_trouble_midway_leaves_the_old_file(db, tmp_path, monkeypatch, name, trouble):
    monkeypatch.setattr("pg_anon.db.release.export.BATCH_BYTES", 200)
    publish(db)
    (path := tmp_path / name).write_text("old")

    def strike(stage, done):
        if done and trouble == "disk":
            raise OSError(28, "No space left on device")
        if done == 1 and trouble == "withdrawn":
            pg_anon.withdraw(db.dsn, "t")
        elif done and trouble == "connection":
            db.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE usename = user AND pid <> pg_backend_pid()"
            )

    with pytest.raises(pg_anon.PgAnonError, match={"disk": "No space", "connection": "lost"}.get(trouble, trouble)):
        pg_anon.export(db.dsn, "t", path, progress=strike)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path] and not exports(db)


def test_a_failed_audit_only_warns(db, cli, tmp_path):
    reader = db.role()
    publish(db, grant=[reader.name])
    db.sql(f"GRANT SELECT ON t TO {reader.name}")
    result = cli("export", "t", "--output", tmp_path / "t.parquet")
    assert result.exit_code == 0 and f"{reader.name} can read public.t" in result.stderr


def test_a_replaced_file_keeps_its_mode_and_its_links(db, tmp_path):
    publish(db)
    (path := tmp_path / "t.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(path)
    pg_anon.export(db.dsn, "t", link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and len(read_csv(path)) == 40


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "--format"), ("no/t.csv", "Cannot write"), ("d.csv", "ordinary")]
)
def test_a_bad_output_is_refused(db, cli, tmp_path, name, message):
    publish(db)
    (tmp_path / "d.csv").mkdir()
    result = cli("export", "t", "--output", tmp_path / name)
    assert result.exit_code == 2 and message in result.stderr and not exports(db)
