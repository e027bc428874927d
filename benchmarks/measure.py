"""Timing commands, and keeping and printing the results."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pg_anon.errors import PgAnonError

Record = dict[str, Any]

HERE = Path(__file__).parent
PG_ANON = (sys.executable, "-m", "pg_anon")
SHORT_SECONDS = 15  # a longer run is not repeated


class RunError(Exception):
    """A measured command failed or ran out of time."""


def timed(command: Sequence[object], timeout: float, env: Mapping[str, str] | None = None) -> tuple[Record, str]:
    """The command's wall and CPU seconds and peak memory, none of which counts the server's, and what it printed."""
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch, "figures.json")
        stopwatch = [sys.executable, "-I", "-S", HERE / "stopwatch.py", figures, timeout, *command]
        done = subprocess.run(
            list(map(str, stopwatch)), capture_output=True, text=True, env={**os.environ, **(env or {})}
        )
        record = json.loads(figures.read_text()) if figures.exists() else {}
    if record.get("wall", 0) >= timeout:
        raise RunError(f"stopped after {timeout:g} s")
    if done.returncode:
        raise RunError(f"exit {done.returncode}: {' '.join(done.stderr.strip().splitlines()[-3:])}")
    return record | {"compiled": "compiling" in done.stderr.lower()}, done.stdout


def median_run(run: Callable[[], Record], repeats: int) -> Record:
    """The run of median wall time, so that its stages still add up. One that compiled kernels is made again."""
    try:
        first = run()
        records = [run() if first.get("compiled") else first]
        while len(records) < repeats and records[0]["wall"] < SHORT_SECONDS:
            records.append(run())
    except (RunError, PgAnonError) as error:
        return {"error": str(error)}
    records.sort(key=lambda record: record["wall"])
    return records[len(records) // 2] | {"walls": [record["wall"] for record in records]}


class Results:
    """A JSON file of records by name. Each is saved at once, over an earlier one of its name only."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self.records: dict[str, Record] = json.loads(path.read_text()) if path.exists() else {}

    def add(self, name: str, record: Record) -> None:
        self.records[name] = record | {"when": datetime.now(UTC).isoformat(timespec="seconds"), "machine": _machine()}
        self._path.write_text(json.dumps(self.records, indent=1) + "\n")
        print(f"{name}: {_summary(record)}", flush=True)

    @property
    def machines(self) -> str:
        return "; ".join(sorted({record["machine"] for record in self.records.values()}))


def _machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, {memory:.0f} GB, Python {platform.python_version()}"


def _summary(record: Record) -> str:
    forms = {"wall": "{:.2f} s", "cpu": "{:.2f} s of CPU", "peak_mb": "{:.0f} MB", "loss": "loss {:.4f}"}
    return ", ".join(form.format(record[key]) for key, form in forms.items() if key in record) + f"  {stages(record)}"


def stages(record: Record) -> str:
    """Where the time went, or why the run failed."""
    return record.get("error") or ", ".join(f"{stage} {time:.2f}" for stage, time in record.get("seconds", {}).items())


def cell(record: Record, key: str, form: str) -> str:
    return "" if record.get(key) is None else format(record[key], form)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "".join("| " + " | ".join(" ".join(c.replace("|", r"\|").split()) for c in line) + " |\n" for line in lines)
