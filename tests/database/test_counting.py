"""What counts toward k and l."""

import pytest

import pg_anon
from pg_anon import PrivacyError, Tree
from tests.support.tables import KEEP, PERSON, QUASI, SENSITIVE, class_sizes, create, is_published, labels, publish


@pytest.mark.parametrize("rows", [0, 9])
def test_fewer_than_k_rows_are_refused(db, rows):
    create(db, "x int", range(rows))
    with pytest.raises(PrivacyError, match=f"{rows} rows, fewer than k = 10"):
        publish(db, {"x": QUASI}, k=10)
    assert not is_published(db)


def test_exactly_k_rows_are_one_class(db):
    create(db, "x int", range(10))
    release = publish(db, {"x": QUASI}, k=10)
    assert (release.classes, release.k, class_sizes(db, "x")) == (1, 10, {("*",): 10})


@pytest.mark.parametrize("max_suppression", [0, 0.5])
@pytest.mark.parametrize("values", [["F", "F", "M", "M", None], ["a", "a", "a", "a", "z"]])
def test_an_odd_row_is_never_alone(db, values, max_suppression):
    create(db, "x text", values)
    release = publish(db, {"x": QUASI}, max_suppression=max_suppression)
    sizes = class_sizes(db, "x")
    assert min(sizes.values()) >= 2
    assert sizes.total() == release.rows_published == 5 - release.rows_suppressed


def test_a_class_of_nulls_shows_null(db):
    create(db, "x int", [None, None, 1, 1])
    publish(db, {"x": QUASI})
    assert class_sizes(db, "x", "x_low", "x_high") == {(None, None, None): 2, ("1", 1, 1): 2}


def test_null_does_not_count_toward_l(db):
    create(db, "x int, s text", [(1, "a"), (1, "a"), (1, None), (9, "a"), (9, "b"), (9, "c")])
    assert pg_anon.verify(db.dsn, table="source", quasi=["x"], sensitive=["s"], k=2).l == 1
    assert publish(db, {"x": QUASI, "s": SENSITIVE}).l >= 2
    assert ("1",) not in class_sizes(db, "x")


def test_values_that_mean_missing_count_for_nothing_and_are_released_unchanged(db):
    create(db, "x text, s text", [("p", "a"), ("p", "?"), ("N/A", "a"), ("N/A", "b"), ("q", "b"), ("q", "?")])
    publish(db, {"x": QUASI | {"missing": ["N/A"]}, "s": SENSITIVE | {"missing": ["?"]}, "tag": KEEP})
    assert set(labels(db).values()) <= {"*", None}
    assert labels(db, "s")[2] == "?"


def test_one_sensitive_value_is_refused_with_the_nearest_setting(db):
    create(db, "x int, s text", [(n, "flu") for n in range(20)])
    with pytest.raises(PrivacyError, match=r'column "s".*only 1 different value\..*l = 1') as refusal:
        publish(db, {"x": QUASI, "s": SENSITIVE})
    assert "flu" not in str(refusal.value)


def test_a_dominant_value_is_refused_with_the_suppression_that_would_do(db):
    create(db, "x int, s text", [(n, "flu" if n < 60 else f"rare {n % 5}") for n in range(100)])
    with pytest.raises(PrivacyError, match=r"fills 60%.*max_suppression = 0.2"):
        publish(db, {"x": QUASI, "s": SENSITIVE}, diversity="frequency")


@pytest.mark.parametrize("patient", [7, None])
def test_ten_rows_are_not_ten_people(db, patient):
    create(db, "x int, p int", [(1, patient)] * 10)
    assert not pg_anon.verify(db.dsn, table="source", quasi=["x"], person="p", k=10).passed
    with pytest.raises(PrivacyError, match="people, fewer than k"):
        publish(db, {"x": QUASI, "p": PERSON}, k=10)


@pytest.mark.parametrize("type_", ["int", "text", "numeric"])
def test_k_counts_people_and_releases_no_id(db, type_):
    create(db, f"x int, p {type_}", [(n // 6, f"{n // 3}{'.0' * (n % 2) * (type_ == 'numeric')}") for n in range(60)])
    assert publish(db, {"x": QUASI, "p": PERSON, "tag": KEEP}, k=4).k >= 4
    people = "SELECT count(DISTINCT p) FROM anonymized.source r JOIN source USING (tag) GROUP BY r.x ORDER BY 1"
    assert db.value(people) >= 4
    assert db.value("SELECT array(SELECT json_object_keys(to_json(r))) FROM anonymized.source r") == [
        "x", "x_low", "x_high", "tag",
    ]  # fmt: skip


def test_partitions_are_counted_once(db):
    db.sql(
        """CREATE TABLE source (x int) PARTITION BY RANGE (x);
           CREATE TABLE young PARTITION OF source FOR VALUES FROM (0) TO (3);
           CREATE TABLE old PARTITION OF source DEFAULT;
           INSERT INTO source SELECT generate_series(1, 5)"""
    )
    with pytest.raises(PrivacyError, match="5 rows"):
        publish(db, {"x": QUASI}, k=10)
    assert publish(db, {"x": QUASI}, k=5).rows_published == 5


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM {0} WHERE tag = 1",
        "UPDATE {1} SET x = 'other' WHERE ctid = (SELECT min(ctid) FROM {1})",
        "UPDATE {0} SET s = 'a'",
        "INSERT INTO {0} SELECT * FROM {0} WHERE tag = 1",
        "DELETE FROM {0}",
        "ALTER TABLE anonymized.source RENAME s TO secret",
    ],
)
@pytest.mark.parametrize("form", ["view", "table"])
def test_a_tampered_release_fails_verify(db, cli, form, tampering):
    create(db, "x int, s text", [(n // 3, "abc"[n % 3]) for n in range(9)])
    publish(db, {"x": QUASI, "s": SENSITIVE, "tag": KEEP}, k=3, **{"as": form})
    assert cli("verify", "source").exit_code == 0
    tables = ["anonymized.source"] * 2 if form == "table" else ["pganon.release_1_rows", "pganon.release_1_labels"]
    db.sql(tampering.format(*tables))
    assert cli("verify", "source").exit_code == 1
    assert db.value("SELECT bool_and(passed) FROM pganon.verify('source')") is False


def test_a_view_pointed_at_the_source_fails_verify(db):
    create(db, "x text", "aabb")
    publish(db, {"x": QUASI})
    db.sql("CREATE OR REPLACE VIEW anonymized.source AS SELECT x FROM source")
    assert not pg_anon.verify(db.dsn, "source").passed


def test_rows_that_fail_the_check_are_rolled_back(db):
    create(db, "x int", [1, 1, 1, 5, 5, 5])
    publish(db, {"x": QUASI, "tag": KEEP}, k=3, **{"as": "table"})
    db.sql(
        """CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
            CREATE TRIGGER lose BEFORE INSERT ON anonymized.source
            FOR EACH ROW WHEN (NEW.tag = 1) EXECUTE FUNCTION lose()"""
    )
    with pytest.raises(PrivacyError, match="k-anonymity: 2, against 3"):
        pg_anon.publish(db.dsn, table="source")
    assert len(labels(db)) == 6
    assert len(pg_anon.releases(db.dsn)) == 1


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("numeric", ["1.0", "1.00"]),
        ("float8", ["0", "-0"]),
        ("citext", ["Ann", "ANN"]),
        ("interval", ["1 day", "24:00"]),
    ],
)
def test_equal_values_that_print_differently(db, type_, values):
    db.admin("CREATE EXTENSION citext")
    create(db, f"x {type_}, q int", [(value, 1) for value in values * 2])
    pg_anon.init(db.dsn)
    assert db.value("SELECT pganon.k_anonymity('source', '{x}')") == 2
    assert db.value("SELECT pganon.l_diversity('source', '{q}', 'x')") == 1
    with pytest.raises(PrivacyError, match="only 1 different"):
        publish(db, {"q": QUASI, "x": SENSITIVE})
    publish(db, {"x": QUASI, "tag": KEEP}, k=4)
    assert len(set(labels(db).values())) == 1


def test_nodes_with_one_label_can_be_told_apart(db):
    paths = [("a", "Other", "Fruit"), ("b", "Other", "Fruit"), ("c", "Other", "Nut"), ("d", "Other", "Nut")]
    pg_anon.save_hierarchy(db.dsn, "food", Tree([*paths, ("e", "Red", "Fruit"), ("Other", "Big", "Nut")]))
    create(db, "x text", ["a", "b", "c", "d", "Other", "Other"])
    publish(db, {"x": QUASI | {"hierarchy": "food"}})
    assert class_sizes(db, "x") == {("Other (Fruit)",): 2, ("Other (Nut)",): 2, ("Other",): 2}


def test_close_salaries_are_one_secret(db):
    create(db, "x int, s int", [(n // 10, 50_000 * (n // 10) + n) for n in range(100)])
    salary = SENSITIVE | {"accept": "It follows from x on purpose"}
    assert publish(db, {"x": QUASI, "s": salary | {"bands": "exact"}}, k=5).loss == 0
    publish(db, {"x": QUASI, "s": salary}, k=5)
    assert db.value("SELECT max(s) - min(s) FROM anonymized.source GROUP BY x ORDER BY 1") > 40_000
