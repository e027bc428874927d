"""Random tables and policies, through every method, effort and model."""

import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pg_anon
from pg_anon import PrivacyError, Tree
from pg_anon.api.anonymize import read_frame
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.policy.model import EFFORTS, METHODS
from pg_anon.policy.validation import parse_policy
from tests.support.tables import KEEP, PERSON, QUASI, SENSITIVE, create, false_bounds, publish

TREE = Tree([("a", "ab", "abc"), ("b", "ab", "abc"), ("c", "abc"), ("d", "de"), ("e", "de"), ("f",)])
MODELS = [
    {"l": 1},
    {"l": 3},
    {"l": 2, "diversity": "entropy"},
    {"l": 2, "diversity": "frequency"},
    {"l": 2, "diversity": "recursive", "c": 2},
    {"l": 1, "t": 0.3},
]
COLUMNS = "n int, f float8, d date, c text, s text, v int, p int"


def random_frame(seed, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "n": rng.integers(-20, rng.integers(-19, 5000), rows),
            "f": rng.normal(size=rows).round(rng.integers(4)),
            "d": (np.datetime64("2020-01-01") + rng.integers(0, 2000, rows)).astype(object),
            "c": rng.choice(list("abcdef"), rows, p=rng.dirichlet(np.ones(6))),
            "s": rng.choice(list("uvwxyz"), rows, p=rng.dirichlet(np.full(6, 8))),
            "v": rng.integers(0, rng.integers(5, 60), rows),
            "p": rng.integers(0, rows, rows),
        }
    ).astype(object)
    return frame.mask(rng.random(frame.shape) < rng.choice([0, 0.04]), None)


def stands(rows, table, k, rule):
    """The models, straight from their definitions. `rows` and `table` hold (person, sensitive value)."""
    counts = sorted(Counter(value for _, value in rows if value is not None).values(), reverse=True)
    size, l = sum(counts), rule["l"]
    diverse = l == 1 or (
        len(counts) >= l
        and {
            "distinct": True,
            "entropy": -sum(n / size * math.log(n / size) for n in counts) >= math.log(l) - 1e-10,
            "frequency": counts[0] * l <= size,
            "recursive": counts[0] < rule.get("c", 3) * sum(counts[l - 1 :]),
        }[rule.get("diversity", "distinct")]
    )
    close = "t" not in rule or distance([row[1] for row in rows], [row[1] for row in table]) <= rule["t"] + 1e-9
    return len({person for person, _ in rows} - {None}) >= k and diverse and close


def distance(part, whole):
    part, whole = ([value for value in values if value is not None] for values in (part, whole))
    if not part:
        return 1
    gaps = [part.count(value) / len(part) - whole.count(value) / len(whole) for value in sorted(set(whole))]
    if isinstance(part[0], str):
        return sum(map(abs, gaps)) / 2
    return sum(map(abs, np.cumsum(gaps))) / max(len(gaps) - 1, 1)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("method", METHODS)
def test_random_releases_keep_the_promise(db, method, effort):
    pg_anon.save_hierarchy(db.dsn, "letters", TREE)
    published = 0
    for number, model in enumerate(MODELS * 2):
        seed = METHODS.index(method) * 1000 + EFFORTS.index(effort) * 100 + number
        rng = np.random.default_rng(seed)
        frame, k, secret = random_frame(seed, int(rng.integers(30, 200))), int(rng.integers(2, 9)), "sv"[number // 6]
        db.sql("DROP TABLE IF EXISTS source")
        create(db, COLUMNS, frame.itertuples(index=False))
        lines = list(rng.choice(list("nfd"), rng.integers(1, 4), replace=False).astype(object))
        columns = {name: QUASI | {"weight": int(rng.integers(1, 4))} for name in lines}
        columns |= {"c": QUASI | {"hierarchy": "letters"}, secret: SENSITIVE | {"bands": "exact"}, "tag": KEEP}
        columns |= {"p": PERSON} if rng.random() < 0.4 else {}
        try:
            release = publish(db, columns, k=k, method=method, effort=effort, seed=seed, max_suppression=0.3, **model)
        except PrivacyError as refusal:
            assert "failed their check" not in refusal.cause
            continue
        published += 1

        rows = db.sql(
            f"""SELECT tag, ({", ".join(f"r.{name}" for name in [*lines, "c"])})::text, r.c, s.c,
                       {"p" if "p" in columns else "tag"}, r.{secret}, s.{secret}
                FROM anonymized.source r JOIN source s USING (tag)"""
        )
        assert len({row[0] for row in rows}) == len(rows) == len(frame) - release.rows_suppressed
        may_hold_back_repeats = "p" in columns and model["l"] > 1  # Those rows do not count toward max_suppression.
        assert may_hold_back_repeats or len(rows) >= 0.7 * len(frame)
        assert [false_bounds(db, name) for name in lines] == [0] * len(lines)
        classes = defaultdict(list)
        for _, printed, label, letter, person, shown, source in rows:
            assert shown == source
            assert label == "*" or label == letter or letter in label
            classes[printed].append((person, shown))
        table = [row for members in classes.values() for row in members]
        assert len(classes) == release.classes
        assert all(stands(members, table, k, model) for members in classes.values())
    assert published >= 9


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6), classes=st.integers(1, 5), model=st.sampled_from(MODELS), secret=st.sampled_from("sv")
)
def test_the_engine_the_sql_and_the_definitions_agree(db, seed, classes, model, secret):
    frame = random_frame(seed, 40)
    frame["n"] = np.random.default_rng(seed).permutation(40) % classes
    db.sql("DROP TABLE IF EXISTS source")
    create(db, COLUMNS, frame.astype(object).itertuples(index=False))
    table = list(zip(frame["p"], frame[secret], strict=True))
    groups = [[row for row, group in zip(table, frame["n"], strict=True) if group == n] for n in range(classes)]
    expected = [stands(group, table, 7, model) for group in groups]

    columns = {"n": QUASI, secret: SENSITIVE | {"bands": "exact"}, "p": PERSON}
    policy = parse_policy({"k": 7, "columns": columns} | model)
    assert (
        build_requirement(read_frame(frame, policy), policy, {}).met(frame["n"].to_numpy(np.int32)).tolist() == expected
    )
    checked = pg_anon.verify(db.dsn, table="source", quasi=["n"], sensitive=[secret], person="p", k=7, **model)
    assert checked.passed == all(expected)
    if "t" in model:
        farthest = max(distance([row[1] for row in group], list(frame[secret])) for group in groups)
        assert checked.t == pytest.approx(farthest, abs=1e-8)


@pytest.mark.parametrize("l", [2, 3, 7, 10])
def test_entropy_of_exactly_log_l_passes(db, l):
    create(db, "x int, s text", [(1, f"s{n % l}") for n in range(l * 49)])
    assert publish(db, {"x": QUASI, "s": SENSITIVE}, l=l, diversity="entropy").l == l


@pytest.mark.parametrize("method", METHODS)
def test_a_frame_and_a_table_give_the_same_release(db, method):
    """Nobody has a value twice here, since a series places such rows by a secret seed of its own."""
    frame = random_frame(1, 300).drop_duplicates(["p", "s"])
    create(db, COLUMNS, frame.itertuples(index=False))
    pg_anon.save_hierarchy(db.dsn, "letters", TREE)
    columns = dict.fromkeys("nfd", QUASI) | {"c": QUASI | {"hierarchy": "letters"}, "s": SENSITIVE, "p": PERSON}
    release = publish(db, columns, k=5, method=method)
    result = pg_anon.anonymize(frame, {"k": 5, "method": method, "columns": columns}, {"letters": TREE}, jobs=1)
    rows = Counter(result.astype(object).where(result.notna(), None).itertuples(index=False, name=None))
    assert rows == Counter(db.sql(f"SELECT {', '.join(result.columns)} FROM anonymized.source"))
    assert result.attrs["pg_anon"]["loss"] == pytest.approx(release.loss)
