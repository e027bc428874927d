"""The memory budget. The estimates are measured peaks on tables whose rows are nearly all distinct."""

import os
import re

from pg_anon.errors import UsageError
from pg_anon.policy import Policy

MB = 2**20
PROGRAM = 300 * MB
HELD_PER_ROW, HELD_PER_CELL = 100, 4  # bytes that stay for the whole run: codes, keys, classes and labels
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


def rows_per_part(budget: int, rows: int, policy: Policy) -> int | None:
    """How many rows a method may see at a time; None if it may see them all."""
    columns = len(policy.having("quasi", "sensitive", "person"))
    held, work = PROGRAM + rows * (HELD_PER_ROW + HELD_PER_CELL * columns), WORK_PER_ROW + WORK_PER_CELL * columns
    # One level for each column can only be chosen from the whole table.
    smallest = rows if policy.method == "full-domain" else min(rows, max(SMALLEST_PART, 100 * policy.k))
    if held + smallest * work > budget:
        raise UsageError(
            f"{rows:,} rows of {columns} columns need about {(held + smallest * work) // MB + 1:,} MB of memory, "
            f"and the budget is {budget // MB:,} MB.",
            "Raise --memory, or use fewer quasi-identifiers.",
        )
    return None if held + rows * work <= budget else (budget - held) // work
