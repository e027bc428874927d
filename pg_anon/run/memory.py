"""The memory budget. The estimates lie a little above the peaks in the benchmarks."""

import os
import re

from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy

MB = 2**20
PROGRAM = 400 * MB
HELD_PER_ROW, HELD_PER_CELL = 70, 4  # bytes that stay for the whole run: codes, keys and classes
LEDGER_PER_ROW = 70  # a later release holds the last ledger beside the next
PER_LABEL, PER_EXACT_LABEL = 30, 200  # with exact bounds, no two classes share a label's text
WORK_PER_ROW, WORK_PER_CELL = 100, 12  # bytes while a method groups the row
SMALLEST_PART = 50_000


def parse_budget(memory: int | str | None) -> int:
    """In bytes. With none given, the machine's memory."""
    if memory is None:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if isinstance(memory, int):
        return memory
    size = re.fullmatch(r"(\d+\.?\d*) *([MGT])i?B?", memory.strip(), re.IGNORECASE)
    if not size:
        raise UsageError(f'"{memory}" is no amount of memory.', "Write it like 800MB or 4GB.")
    return int(float(size[1]) * MB * 1024 ** "MGT".index(size[2].upper()))


def held_bytes(rows: int, policy: Policy) -> int:
    """What grouping in parts cannot save."""
    per_row = HELD_PER_ROW + HELD_PER_CELL * len(policy.having("quasi", "sensitive", "person"))
    per_class = sum(PER_EXACT_LABEL if rule.step == "exact" else PER_LABEL for rule in policy.having("quasi").values())
    return PROGRAM + rows * per_row + rows // policy.k * per_class


def rows_per_part(budget: int, rows: int, policy: Policy, continues: bool = False) -> int | None:
    """How many rows a method may see at a time; None if it may see them all."""
    columns = len(policy.having("quasi", "sensitive", "person"))
    held, work = held_bytes(rows, policy) + continues * rows * LEDGER_PER_ROW, WORK_PER_ROW + WORK_PER_CELL * columns
    # One level for each column can only be chosen from the whole table.
    smallest = rows if policy.method == "full-domain" else min(rows, max(SMALLEST_PART, 100 * policy.k))
    if held + smallest * work > budget:
        raise UsageError(
            f"{rows:,} rows of {columns} columns need about {(held + smallest * work) // MB + 1:,} MB of memory, "
            f"and the budget is {budget // MB:,} MB.",
            "Raise --memory, or use fewer quasi-identifiers.",
        )
    return None if held + rows * work <= budget else (budget - held) // work
