"""The memory budget. The estimates lie a little above the peaks in the benchmarks."""

import re

from pg_anon import limits
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy

MB = 2**20
PROGRAM = 400 * MB
# These bytes stay for the whole run: codes, keys and classes.
HELD_PER_ROW = 70
HELD_PER_CELL = 4
LEDGER_PER_ROW = 70  # A later release holds the last ledger beside the next.
PER_LABEL = 30
PER_EXACT_LABEL = 200  # With exact bounds, no two classes share a label's text.
# These bytes are needed only while a method groups the row.
WORK_PER_ROW = 100
WORK_PER_CELL = 12
SMALLEST_PART = 50_000


def parse_budget(memory: int | str | None) -> int:
    """`memory` in bytes. With none given, it is the machine's or the container's."""
    if memory is None:
        return limits.memory_bytes()
    if isinstance(memory, int):
        return memory
    size = re.fullmatch(r"(\d+\.?\d*) *([MGT])i?B?", memory.strip(), re.IGNORECASE)
    if not size:
        raise UsageError(f'"{memory}" is no amount of memory.', "Write it like 800MB or 4GB.")
    return int(float(size[1]) * MB * 1024 ** "MGT".index(size[2].upper()))


def held_bytes(rows: int, policy: Policy) -> int:
    """The memory for `rows` rows under `policy` that grouping in parts cannot save."""
    per_row = HELD_PER_ROW + HELD_PER_CELL * len(policy.having("quasi", "sensitive", "person"))
    per_class = sum(PER_EXACT_LABEL if rule.step == "exact" else PER_LABEL for rule in policy.having("quasi").values())
    return PROGRAM + rows * per_row + rows // policy.k * per_class


def rows_per_part(budget: int, rows: int, policy: Policy, continues: bool = False) -> int | None:
    """How many of `rows` rows a method may see at a time within `budget` bytes; None if it may see them all.

    `continues` says that the ledger of an earlier release is in memory too.
    """
    columns = len(policy.having("quasi", "sensitive", "person"))
    held = held_bytes(rows, policy) + (rows * LEDGER_PER_ROW if continues else 0)
    work = WORK_PER_ROW + WORK_PER_CELL * columns
    # One level for each column can only be chosen from the whole table.
    smallest = rows if policy.is_full_domain else min(rows, max(SMALLEST_PART, 100 * policy.k))
    if held + smallest * work > budget:
        raise UsageError(
            f"{rows:,} rows of {columns} columns need about {(held + smallest * work) // MB + 1:,} MB of memory, "
            f"and the budget is {budget // MB:,} MB.",
            "Raise --memory, or use fewer quasi-identifiers.",
        )
    return None if held + rows * work <= budget else (budget - held) // work
