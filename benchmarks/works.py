"""What `compare` runs, and the targets that it holds the results to."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.datasets import HOUSING_QUASI

SLOW_SECONDS = 100

TOOL_SETTINGS: dict[str, dict[str, Any]] = {
    "pg-anon": {},
    "pg-anon-max": {"effort": "max"},
    "pg-anon-estimates": {"estimates": True},
    "pg-anon-again": {},  # the second release, after 1% of the rows changed
    "pg-anon-cold": {},  # with no compiled kernels
    "arx-local-100": {"rounds": 100},
    "arx-local-1000": {"rounds": 1000},
    "arx": {},
    "anonypy": {},
    "anjana": {},
}


@dataclass(frozen=True)
class Work:
    table: str  # adult or housing
    tools: dict[str, float]  # with a rough count of seconds for one run on two cores, scoring included
    settings: dict[str, Any] = field(default_factory=dict)  # on top of k = 10 and l = 1
    rows: int | None = None  # of an enlarged copy
    age_hierarchy: bool = False
    keyed: bool = False


def _adult(**settings: Any) -> Work:
    tools = {"pg-anon": 2, "pg-anon-max": 10, "arx-local-100": 5, "arx-local-1000": 12}
    return Work("adult", tools | {"anonypy": 100 / settings["k"] + 3}, settings)


def _full_domain(suppression: float) -> Work:
    settings = {"method": "full-domain", "max_suppression": suppression}
    return Work("adult", {"pg-anon": 2, "arx": 3, "anjana": 8}, settings, age_hierarchy=True)


def _buckets(method: str) -> Work:
    place = {name: {"role": "quasi", "step": "exact"} for name in [*HOUSING_QUASI[:2], "ocean_proximity"]}
    columns = place | {name: {"role": "sensitive"} for name in HOUSING_QUASI[2:]}
    return Work("housing", {"pg-anon": 20}, {"method": method, "l": 3, "columns": columns}, 10**6)


WORKS = {
    **{f"adult-k{k}": _adult(k=k) for k in (2, 5, 10, 50)},
    "adult-l3": _adult(k=10, l=3),
    "adult-t0.2": Work("adult", {"pg-anon": 10, "arx-local-100": 130, "anjana": 40}, {"t": 0.2}),
    **{f"adult-full-domain-{percent}%": _full_domain(percent / 100) for percent in (0, 1, 5)},
    "adult-first-run": Work("adult", {"pg-anon-cold": 40}),
    "housing": Work("housing", {"pg-anon": 3, "arx-local-100": 100, "arx-local-1000": 400}),
    "adult-1m": Work(
        "adult", {"pg-anon": 12, "pg-anon-estimates": 18, "arx-local-100": 35, "arx-local-1000": 120}, rows=10**6
    ),
    "adult-1m-full-domain-1%": Work(
        "adult", {"pg-anon": 10, "arx": 12}, {"method": "full-domain"}, 10**6, age_hierarchy=True
    ),
    "adult-1m-keyed": Work("adult", {"pg-anon": 14, "pg-anon-again": 30}, {"l": 2}, rows=10**6, keyed=True),
    "housing-1m": Work("housing", {"pg-anon": 20}, rows=10**6),
    "housing-1m-weighted-buckets": _buckets("weighted-buckets"),
    "housing-1m-personalized-buckets": _buckets("personalized-buckets"),
    "adult-10m": Work("adult", {"pg-anon": 170}, rows=10**7),
    "housing-10m": Work("housing", {"pg-anon": 260}, rows=10**7),
}
HELP = "help/pg-anon"


@dataclass(frozen=True)
class Target:
    """A run's figure is at most `limit`, or at most `limit` times the same figure of the run `of`."""

    run: str
    figure: str  # a key of its record, or a stage
    limit: float
    of: str | None = None


TARGETS = [
    *(
        Target(f"adult-k{k}/{tool}", "loss", limit)
        for k, limits in {2: (0.0083, 0.0079), 5: (0.024, 0.0227), 10: (0.0375, 0.036), 50: (0.0915, 0.0895)}.items()
        for tool, limit in zip(("pg-anon", "pg-anon-max"), limits, strict=True)
    ),
    Target("adult-l3/pg-anon", "loss", 0.04),
    Target("adult-t0.2/pg-anon", "loss", 0.27),
    Target("adult-t0.2/pg-anon", "suppressed", 0.01),
    Target("housing/pg-anon", "loss", 0.059),
    Target("adult-1m/pg-anon", "loss", 0.0093),
    Target("housing-1m/pg-anon", "loss", 0.0302),
    *(Target(f"adult-full-domain-{p}%/pg-anon", "loss", 1, f"adult-full-domain-{p}%/arx") for p in (0, 1, 5)),
    Target("adult-k10/pg-anon", "yardsticks", 0.4),
    Target("adult-1m/pg-anon", "yardsticks", 1.5),
    Target("adult-1m/pg-anon", "wall", 0.2, "adult-1m/arx-local-100"),
    Target("adult-1m/pg-anon", "peak_mb", 700),
    Target("adult-1m-full-domain-1%/pg-anon", "yardsticks", 1.15),
    Target("adult-1m-full-domain-1%/pg-anon", "wall", 0.5, "adult-1m-full-domain-1%/arx"),
    Target("adult-t0.2/pg-anon", "wall", 0.1, "adult-t0.2/arx-local-100"),
    Target("adult-1m-keyed/pg-anon-again", "wall", 0.7, "adult-1m-keyed/pg-anon"),
    Target("adult-1m/pg-anon-estimates", "wall", 1.5, "adult-1m/pg-anon"),
    *(Target(f"{table}-10m/pg-anon", "wall", 12, f"{table}-1m/pg-anon") for table in ("adult", "housing")),
    *(Target(f"{table}-10m/pg-anon", "peak_mb", 3072) for table in ("adult", "housing")),
    Target(HELP, "wall", 0.3),
    Target("adult-first-run/pg-anon-cold", "compiling", 8),
]
