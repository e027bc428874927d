"""Tasks for the engine, made from small DataFrames."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from pg_anon.api.anonymize import read_frame
from pg_anon.columns import NO_CLASS
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods import group
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.hierarchy.kinds import Tree
from pg_anon.policy.validation import parse_policy

JOBS = Tree([("nurse", "care"), ("medic", "care"), ("clerk", "office"), ("judge", "office"), ("none",)])
QUASI, SENSITIVE = {"role": "quasi"}, {"role": "sensitive"}
EFFORTS = ["paper", "normal", "max"]
REQUIREMENTS = [
    {"l": 1},
    {"l": 3},
    {"l": 2, "diversity": "entropy"},
    {"l": 2, "diversity": "frequency"},
    {"l": 2, "diversity": "recursive", "c": 2},
    {"l": 1, "t": 0.2},
    {"l": 2, "t": 0.3, "diversity": "frequency"},
]


def task_for(frame, columns, threads=1, **policy):
    policy = parse_policy({"k": 5, "l": 1, "columns": columns} | policy)
    source = read_frame(frame, policy)
    table, requirement = encode(source, policy, {"jobs": JOBS}, {}), build_requirement(source, policy, {})
    return Task(table, requirement, policy, 0, ThreadPoolExecutor(threads))


def people(seed, rows):
    """A frame and its columns, with NULLs, skew, equal rows, and an illness that depends on the age."""
    rng = np.random.default_rng(seed)

    def skewed(values):
        return rng.choice(np.array(values, object), rows, p=rng.dirichlet(np.full(len(values), 2)))

    age = rng.integers(20, 20 + rng.choice([1, 4, 60]), rows)
    frame = pd.DataFrame(
        {
            "age": age,
            "job": skewed(["nurse", "medic", "clerk", "judge", "none", None]),
            "floor": pd.array(skewed([1, 2, 9, None]), "Int64"),
            "illness": np.where(
                rng.random(rows) < 0.9, ((age // 20 + rng.integers(5, size=rows)) % 6).astype(str), None
            ),
            "pay": rng.integers(0, 12, rows),
            "person": pd.array(skewed([*range(rows // 2 + 1), None]), "Int64"),
        }
    )
    columns = {
        "age": QUASI,
        "job": QUASI | {"hierarchy": "jobs", "weight": float(rng.choice([0.5, 3])), "min_level": int(rng.integers(2))},
        "floor": QUASI,
        "illness": SENSITIVE,
    }
    for name, role in (("pay", "sensitive"), ("person", "person")):
        if rng.random() < 0.4:
            columns[name] = {"role": role}
    return frame, columns


def cloud(rows, columns=3):
    frame = pd.DataFrame(np.random.default_rng(0).random((rows, columns))).add_prefix("x")
    return frame, dict.fromkeys(frame, QUASI | {"step": "exact"})


def repaired(task):
    """The classes of a first release."""
    return recoding_for(task.policy).first_classes(group, task, None)[1]


def loss(task):
    classes = repaired(task)
    assert (classes != NO_CLASS).all() and task.requirement.met(classes).all()
    return task.table.loss(classes)
