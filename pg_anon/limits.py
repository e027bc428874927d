"""The limits of the input, past which it is refused before the long work, and those of the machine."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

QUASI_COLUMNS = 200
SENSITIVE_COLUMNS = 50
RELEASED_COLUMNS = 1_200  # PostgreSQL stops at 1,600, and the sort needs room of its own.
HIERARCHY_LEAVES = 2_000_000
HIERARCHY_DEPTH = 32
ROWS = 64_000_000  # Two arrays with a number for each row travel in one message, which holds 1 GB.
NAME_BYTES = 63

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def memory_bytes() -> int:
    """The memory that this process may use: the machine's, or its container's if that is less."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = [_numbers(group, "memory.max", "memory.limit_in_bytes") for group in _cgroups("memory")]
    return min([machine, *(limit[0] for limit in limits if limit)])


def cores() -> int:
    """The cores that this process may keep busy: those that it may run on, or its container's quota if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [_numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for group in _cgroups("cpu")]
    return min([allowed, *(math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2)])


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, whose limits bind it too. Version 2 names no controller."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / each for each in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in those of a group's files that can be read. No limit is written as "max" or -1, and is left out."""
    files = [group / name for name in names if os.access(group / name, os.R_OK)]
    return [int(word) for file in files for word in file.read_text().split() if word.isdecimal()]
