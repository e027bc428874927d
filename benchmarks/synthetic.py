"""Seeded tables that are generated in SQL, each with its policy. Every shape changes one thing about the usual one."""

from dataclasses import dataclass, field
from typing import Any

from pg_anon.hierarchy.kinds import Hierarchy, Prefixes, Tree

LEAVES = 100_000
QUASI, SENSITIVE, KEEP = {"role": "quasi"}, {"role": "sensitive"}, {"role": "keep"}

Column = tuple[str, dict[str, Any] | None]  # its SQL, and its entry in the policy


def pick(values: int, skew: int = 1) -> str:
    """One of 0 to values - 1. A skew above 1 favours the first."""
    return f"floor({values} * random() ^ {skew})::int"


def tree(leaves: int, fan: int, depth: int) -> Tree:
    return Tree([tuple(f"n{level}_{leaf // fan**level}" for level in range(depth)) for leaf in range(leaves)])


@dataclass(frozen=True)
class Shape:
    columns: dict[str, Column]
    hierarchies: dict[str, Hierarchy] = field(default_factory=dict)

    def create(self, table: str, rows: int) -> str:
        columns = ", ".join(f"{sql} AS {name}" for name, (sql, _) in self.columns.items())
        return (
            f"DROP TABLE IF EXISTS {table} CASCADE; SELECT setseed(0);"
            f"CREATE TABLE {table} AS SELECT id, {columns} FROM generate_series(1, {rows}) id;"
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)"
        )

    def policy(self, settings: dict[str, Any]) -> dict[str, Any]:
        """k = 10 and l = 2 unless the settings differ. Their columns join the shape's, and None takes one out."""
        columns = {name: rule for name, (_, rule) in self.columns.items()} | settings.get("columns", {})
        return {"k": 10} | settings | {"columns": {name: rule for name, rule in columns.items() if rule}}

    def changed(self, columns: dict[str, Column], **hierarchies: Hierarchy) -> "Shape":
        return Shape(self.columns | columns, self.hierarchies | hierarchies)


USUAL = Shape(
    {
        "age": (f"18 + {pick(40)} + {pick(34)}", QUASI),
        "sex": (f"(ARRAY['F', 'M'])[1 + {pick(2)}]", QUASI),
        "zip": (f"(10000 + 7 * {pick(2000, 2)})::text", QUASI | {"hierarchy": "zip"}),
        "job": (f"'n0_' || {pick(27, 2)}", QUASI | {"hierarchy": "job"}),
        "admitted": (f"date '2020-01-01' + {pick(1800)}", QUASI),
        "diagnosis": (f"'d' || {pick(40, 2)}", SENSITIVE),
        "ward": (f"'w' || {pick(12)}", KEEP),
        "salary": (f"20000 + {pick(100_000, 2)}", None),
        "bonus": (pick(10_000), None),
        "debt": (pick(50_000, 2), None),
    },
    {"zip": Prefixes([4, 3, 2]), "job": tree(27, 3, 3)},
)
COMMON = {"age": "40", "sex": "'F'", "zip": "'10000'", "job": "'n0_0'", "admitted": "'2020-01-01'"}


def _of_person(name: str) -> Column:
    """The usual column, with the same draw for each of a person's three rows."""
    sql, rule = USUAL.columns[name]
    return sql.replace("random()", f"(hashtext('{name}' || id / 3) / 2 ^ 32 + 0.5)"), rule


SHAPES = {
    "usual": USUAL,
    "person": USUAL.changed(
        {name: _of_person(name) for name in ("age", "sex", "zip", "job")} | {"patient": ("id / 3", {"role": "person"})}
    ),
    "30-quasi": USUAL.changed(
        {f"q{n}": (f"'v' || {pick(2 + n, 2)}" if n % 2 else pick(100), QUASI) for n in range(25)}
    ),
    "200-kept": USUAL.changed({f"kept{n}": (f"'v' || {pick(50)}" if n % 4 else pick(1000), KEEP) for n in range(199)}),
    "all-distinct": USUAL.changed({name: ("random()", QUASI | {"step": "exact"}) for name in ("x", "y")}),
    "one-value-in-99%": USUAL.changed(
        {
            name: (f"CASE WHEN id % 100 = 0 THEN {USUAL.columns[name][0]} ELSE {common} END", USUAL.columns[name][1])
            for name, common in COMMON.items()
        }
    ),
    "rare-sensitive": USUAL.changed({"diagnosis": ("CASE WHEN random() < 0.01 THEN 'yes' ELSE 'no' END", SENSITIVE)}),
    "100000-leaves": USUAL.changed(
        {"job": (f"'n0_' || {pick(LEAVES)}", QUASI | {"hierarchy": "job"})}, job=tree(LEAVES, 10, 5)
    ),
}
