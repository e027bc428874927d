"""Each privacy model, set three ways against itself: in the engine, in SQL and as its definition."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from psycopg.types.json import Jsonb

import pg_anon
from pg_anon.api.anonymize import read_frame
from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.repair import drop_short
from pg_anon.engine.methods import full_domain
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.engine.rows import number_equal_rows
from pg_anon.policy.model import METHODS
from pg_anon.policy.privacy import MODELS, models_of
from pg_anon.policy.requirement import sensitive_rules
from pg_anon.policy.validation import parse_policy
from tests.support.databases import Database
from tests.support.definitions import distance, majority, satisfies
from tests.support.tables import QUASI, SENSITIVE
from tests.support.tasks import task_for

RULES = {
    "distinct": {"l": 3, "max_share": 1},
    "entropy": {"l": 3, "diversity": "entropy", "max_share": 1},
    "recursive": {"l": 3, "diversity": "recursive", "c": 2, "max_share": 1},
    "frequency": {"l": 3, "diversity": "frequency", "max_share": 1},
    "max_share": {"l": 1, "max_share": 0.4},
    "default": {"l": 2},
    "t": {"l": 1, "t": 0.17},
    "beta": {"l": 1, "beta": 0.7},
    "disclosure": {"l": 1, "disclosure": 0.9},
    "all": {"l": 2, "t": 0.3, "beta": 1.5},
}
VALUES = {"text": ["no", "cold", "flu", "gout"], "int": [0, 5, 20, 21]}
GROUPS = 12
each_rule = pytest.mark.parametrize("name", RULES)


@pytest.fixture(scope="module")
def conn(admin_dsn):
    with Database(admin_dsn) as db:
        pg_anon.init(db.dsn)
        with db.connect() as connection:
            yield connection


def random_case(name, seed):
    """A rule with up to two harmless values, and a table in groups of all sizes, some of them skewed or NULL."""
    rng = np.random.default_rng(seed)
    kind = "int" if seed % 2 else "text"
    choices = np.array([*VALUES[kind], None], object)
    overall = rng.dirichlet([8, 4, 4, 4, 1])
    groups = [
        rng.choice(choices, rng.integers(1, 25), p=rng.dirichlet(overall * rng.choice([1, 200]) + 0.01)).tolist()
        for _ in range(GROUPS)
    ]
    return RULES[name] | {"harmless": VALUES[kind][: seed // 2 % 3]}, kind, groups


def requirement_of(rule, values):
    policy = parse_policy({"k": 2, "columns": {"g": QUASI, "s": SENSITIVE | rule}})
    frame = pd.DataFrame({"g": 0, "s": pd.Series(values, dtype=object)})
    return policy, build_requirement(read_frame(frame, policy), policy, {}).only("s")


def flat(groups):
    numbers = np.repeat(np.arange(len(groups), dtype=np.int32), list(map(len, groups)))
    return numbers, [value for group in groups for value in group]


def test_every_model_has_a_rule_here():
    policies = [requirement_of(rule, ["a"])[0] for rule in RULES.values()]
    assert {type(model) for policy in policies for model in models_of(policy.sensitive("s"))} == set(MODELS)


@each_rule
def test_the_engine_the_sql_and_the_definition_agree(conn, name):
    verdicts = Counter()
    for seed in range(12):
        rule, kind, groups = random_case(name, seed)
        numbers, table = flat(groups)
        expected = [satisfies(group, table, rule, majority(table)) for group in groups]
        verdicts.update(expected)
        policy, requirement = requirement_of(rule, table)
        assert requirement.met(numbers).tolist() == expected

        conn.execute(
            f"CREATE TEMP TABLE whole AS SELECT * FROM unnest(%s::int[], %s::{kind}[]) r (g, s)",
            [numbers.tolist(), table],
        )
        rules = Jsonb(sensitive_rules(policy, requirement.decisions))
        check = "SELECT bool_and(passed), max(achieved) FROM pganon._check_sensitive(%s, '{g}', %s, %s)"
        assert conn.execute(check, ["pg_temp.whole", rules, None]).fetchone()[0] == all(expected)
        for number, group in enumerate(groups):
            conn.execute(f"CREATE OR REPLACE TEMP VIEW part AS SELECT * FROM whole WHERE g = {number}")
            passed, figure = conn.execute(check, ["pg_temp.part", rules, "pg_temp.whole"]).fetchone()
            assert passed == expected[number]
            if name == "t":
                assert figure == pytest.approx(distance(group, table, rule["harmless"]), abs=1e-8)
        conn.execute("DROP TABLE whole CASCADE")
    assert min(verdicts[True], verdicts[False]) >= 8


@each_rule
def test_every_model_is_closed_under_union(name):
    unions = 0
    for seed in range(30):
        rule, _, groups = random_case(name, seed)
        numbers, table = flat(groups)
        requirement = requirement_of(rule, table)[1]
        good = np.flatnonzero(requirement.met(numbers))
        # The same rows may be taken many times over, so that one side can swamp the other.
        for one, other, times in np.random.default_rng(seed).integers(len(good) or 1, size=(20 * bool(len(good)), 3)):
            rows = np.append(
                np.flatnonzero(numbers == good[one]), np.flatnonzero(numbers == good[other]).repeat(1 + times**2)
            )
            assert requirement.take(rows).met(np.zeros(len(rows), np.int32))[0]
            unions += one != other
    assert unions >= 100


@pytest.mark.parametrize("name", ["entropy", "recursive", "frequency", "max_share", "t", "beta", "disclosure"])
def test_harmless_rows_never_swamp_a_class_as_other_rows_would(name):
    good = VALUES["text"] * 3
    values = good + ["no"] * 60 + good * 20
    swamped = np.where(np.arange(len(values)) < len(good) + 60, 0, 1).astype(np.int32)
    assert not requirement_of(RULES[name], values)[1].met(swamped)[0]
    assert requirement_of(RULES[name] | {"harmless": ["no"]}, values)[1].met(swamped)[0]


@each_rule
def test_a_model_that_calls_itself_monotone_is(name):
    for seed in range(12):
        rule, _, groups = random_case(name, seed)
        numbers, table = flat(groups)
        requirement = requirement_of(rule, table)[1]
        if requirement.is_monotone:
            for good in np.flatnonzero(requirement.met(numbers)):
                assert all(satisfies(groups[good] + other, table, rule) for other in groups)


@pytest.mark.parametrize("harmless", [[], ["no"]])
@pytest.mark.parametrize("effort", ["paper", "normal"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_satisfies_every_model(method, effort, harmless):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 64, 240)
    illness = np.array(["no", "cold", "flu", "gout", "mumps"])[(age // 16 + rng.geometric(0.6, len(age))) % 5]
    frame = pd.DataFrame({"age": age, "s": np.where(rng.random(len(age)) < 0.1, "no", illness)})
    for rule in RULES.values():
        rule = {"diversity": "distinct", "harmless": harmless} | rule
        policy = {"k": 4, "method": method, "effort": effort, "columns": {"age": QUASI, "s": SENSITIVE | rule}}
        # The bucket methods' published steps leave out the rows that fit no group.
        released = pg_anon.anonymize(frame, policy | {"max_suppression": 0.05 if effort == "paper" else 0.01}, jobs=1)
        for _, values in released.groupby("age")["s"]:
            assert satisfies(values.tolist(), released["s"].tolist(), rule, majority(frame["s"]))


@each_rule
def test_full_domain_finds_the_best_levels(name):
    solved = 0
    for seed in range(24):
        rule, _, groups = random_case(name, seed)
        numbers, table = flat(groups)
        frame = pd.DataFrame({"g": numbers, "h": numbers * 5 % 7, "s": pd.Series(table, dtype=object)})
        task = task_for(frame, {"g": QUASI, "h": QUASI, "s": SENSITIVE | rule}, k=2, method="full-domain")
        task = replace(task, may_suppress=len(frame) * (seed % 5) // 10)
        losses = {}
        for levels in product(*(range(axis.highest_level + 1) for axis in task.table.axes)):
            coarse = task.table.coarsen(levels)
            classes = drop_short(task.requirement, number_equal_rows(coarse.codes)[0])
            if (classes == NO_CLASS).sum() <= task.may_suppress:
                losses[levels] = coarse.loss(classes)
        if losses:
            assert losses[tuple(full_domain.group(task).levels)] == pytest.approx(min(losses.values()))
            solved += 1
    assert solved >= 6
