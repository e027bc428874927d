"""A table with every kind of quasi-identifier, and the engine's release and estimates of any table."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd

from pg_anon.engine import pipeline
from pg_anon.formats.frames import read_frame
from pg_anon.hierarchy.kinds import Bands, Dates, Prefixes, Tree
from pg_anon.policy.validation import parse_policy
from pg_anon.progress import Progress

QUASI = {"role": "quasi"}
HIERARCHIES = {
    "jobs": Tree([("nurse", "care"), ("medic", "care"), ("clerk", "office"), ("judge", "office"), ("none",)]),
    "zip": Prefixes([4, 3, 2], digits=5),
    "ages": Tree([(str(age), f"{age // 10}0s") for age in range(100)]),
    "wards": Tree([(str(ward), "odd" if ward % 2 else "even") for ward in range(1, 31)]),
    "bands": Bands([5, 20], [40, 60]),
    "periods": Dates(["month", "year"]),
}
# For each name, the source's column and its rule.
KINDS = {
    "integer": ("age", {}),
    "top and bottom": ("age", {"step": 5, "top": 72, "bottom": 20}),
    "bands": ("age", {"hierarchy": "bands"}),
    "edges": ("age", {"hierarchy": "bands", "min_level": 3}),
    "listed numbers": ("age", {"hierarchy": "ages"}),
    "listed codes": ("ward", {"hierarchy": "wards"}),
    "float": ("pay", {}),
    "exact float": ("pay", {"step": "exact"}),
    "bigint": ("huge", {"step": "exact"}),
    "long decimal": ("long", {}),
    "date": ("day", {}),
    "periods": ("day", {"hierarchy": "periods"}),
    "timestamp": ("moment", {"step": "day"}),
    "text": ("job", {}),
    "listed text": ("job", {"hierarchy": "jobs"}),
    "prefixes": ("zip", {"hierarchy": "zip"}),
    "short prefixes": ("zip", {"hierarchy": "zip", "min_level": 2}),
    "number prefixes": ("code", {"hierarchy": "zip"}),
}


def every_kind(seed, rows):
    """With NULLs, infinities, NaN, skew and rare values."""
    rng = np.random.default_rng(seed)
    codes = 2100 + np.minimum(rng.geometric(0.05, rows), 99) + 100 * (np.arange(rows) % 9 == 0)
    days = np.datetime64("2024-01-01") + rng.integers(500, size=rows)
    pay = np.where(
        rng.random(rows) < 0.1, rng.choice([np.inf, -np.inf, np.nan], rows), rng.normal(0, 50, rows).round(2)
    )
    return pd.DataFrame(
        {
            "age": pd.Series(rng.triangular(10, 30, 99, rows).astype(int), dtype="Int64").mask(rng.random(rows) < 0.04),
            "ward": np.minimum(rng.geometric(0.15, rows), 30),
            "pay": pay,
            "huge": rng.integers(-(2**63), 2**63 - 1, rows),
            "long": [Decimal(10**20 + int(n)) + Decimal("0.25") for n in rng.integers(900, size=rows)],
            "day": days.astype(object),
            "moment": days + rng.integers(86_400, size=rows).astype("timedelta64[s]"),
            "job": rng.choice(
                ["nurse", "medic", "clerk", "judge", "none", None], rows, p=[0.5, 0.01, 0.3, 0.01, 0.1, 0.08]
            ),
            "zip": [f"{code:05}" for code in codes],
            "code": codes,
            "other": rng.integers(12, size=rows),
            "illness": rng.choice(list("abcd"), rows),
        }
    )


def release(frame, columns, **settings):
    """The source's columns as the engine reads them, its outcome, and the policy."""
    policy = parse_policy({"k": 5, "l": 1, "columns": columns} | settings)
    source = read_frame(frame, policy)
    with ThreadPoolExecutor(1) as executor:
        return source, pipeline.anonymize(source, policy, HIERARCHIES, executor, Progress(None)), policy


def values(column):
    """A column's rows as Python values, with None for NULL."""
    return np.append(column.values.astype(object), None)[column.codes].tolist()
