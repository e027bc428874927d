"""Run pg-anon beside other tools on public tables, and score every release with one function."""

import re
import statistics
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import click
import pandas as pd

from benchmarks import datasets, peers
from benchmarks.compare_report import write_report
from benchmarks.database import RELEASE, Database, private_database
from benchmarks.datasets import Dataset
from benchmarks.enlarge import enlarge_adult, enlarge_housing
from benchmarks.measure import PG_ANON, SHORT_SECONDS, Record, Results, median_run, timed
from benchmarks.score import label_columns, score
from benchmarks.works import HELP, SLOW_SECONDS, TOOL_SETTINGS, WORKS, Work

SETUP_SECONDS = 20


@dataclass
class Bench:
    db: Database
    data: Path
    large: Path | None
    peer_commands: dict[str, list[object]]

    def dataset(self, work: Work) -> Dataset:
        csv = self.large / f"{work.table}_{work.rows // 10**6}m.csv" if self.large and work.rows else None
        if csv and csv.exists():
            dataset = datasets.load(self.data, work.table, age_hierarchy=work.age_hierarchy, csv=csv)
        else:
            dataset = datasets.load(self.data, work.table, age_hierarchy=work.age_hierarchy)
            if work.rows:
                enlarge = enlarge_adult if work.table == "adult" else enlarge_housing
                dataset = replace(dataset, frame=enlarge(dataset.frame, work.rows))
        return replace(dataset, columns=work.settings.get("columns", dataset.columns))

    def yardstick(self, repeats: int) -> float:
        """The seconds that the server takes to sort and store a million rows. Times drift; their ratio to this less."""
        self.db.load("yardstick", self.dataset(WORKS["adult-1m"]).frame)
        seconds = []
        for _ in range(repeats):
            self.db.checkpoint()
            start = perf_counter()
            self.db.conn.execute("CREATE TABLE sorted AS SELECT * FROM yardstick ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9")
            seconds.append(perf_counter() - start)
            self.db.conn.execute("DROP TABLE sorted")
        self.db.conn.execute("DROP TABLE yardstick")
        return statistics.median(seconds)

    def measure(self, work: Work, dataset: Dataset, tool: str, repeats: int) -> Record:
        settings = work.settings | TOOL_SETTINGS[tool]
        if command := self.peer_commands.get(_program(tool)):
            return median_run(partial(peers.run_peer, command, dataset, settings, self.db.timeout), repeats)
        policy = dataset.policy(**settings).to_dict()
        run = {"pg-anon-again": self._second_release, "pg-anon-cold": self._cold_release}.get(tool, self._release)
        if tool != "pg-anon-again":
            self.db.load("source", dataset.frame, work.keyed)
        record = median_run(partial(run, dataset, policy), repeats)
        return record if "error" in record or tool == "pg-anon-again" else self._scored(dataset, record)

    def _release(self, dataset: Dataset, policy: dict[str, Any], env: dict[str, str] | None = None) -> Record:
        self.db.approve("source", policy, dataset.hierarchies)
        return self.db.publish(env)

    def _second_release(self, dataset: Dataset, policy: dict[str, Any]) -> Record:
        self.db.load("source", dataset.frame, keyed=True)
        self._release(dataset, policy)
        self.db.change_one_percent("source")
        return self.db.publish()

    def _cold_release(self, dataset: Dataset, policy: dict[str, Any]) -> Record:
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (self._release(dataset, policy, {"NUMBA_CACHE_DIR": cache}) for _ in range(2))
        return cold | {"compiling": cold["wall"] - warm["wall"], "announced": cold["compiled"], "compiled": False}

    def _scored(self, dataset: Dataset, record: Record) -> Record:
        labels = label_columns(dataset)
        columns = ", ".join(f'"{label}"' for label in labels)
        classes = self.db.conn.execute(f"SELECT {columns}, count(*) FROM {RELEASE} GROUP BY {columns}").fetchall()
        scored = score(dataset, pd.DataFrame(classes, columns=[*labels, "rows"]))
        if abs(scored["loss"] - record["loss"]) > 1e-6:
            click.echo(f"Warning: publish reports a loss of {record['loss']}, and its labels {scored['loss']}.")
        return record | scored | {"reported_loss": record["loss"]}


def _program(tool: str) -> str:
    return "pg-anon" if tool.startswith("pg-anon") else tool.split("-")[0]


def _select(programs: set[str], only: str, skip: str | None, repeats: int) -> dict[str, float]:
    """Each chosen run's estimated seconds."""
    runs = {HELP: 0.3} | {f"{name}/{tool}": time for name, work in WORKS.items() for tool, time in work.tools.items()}
    chosen = {}
    for run, seconds in runs.items():
        text = run + " slow" * (seconds >= SLOW_SECONDS)
        if _program(run.split("/")[1]) in programs and re.search(only, text) and not (skip and re.search(skip, text)):
            chosen[run] = seconds * (repeats if seconds < SHORT_SECONDS else 1) + 3
            click.echo(f"{text:50}{chosen[run]:5.0f} s")
    click.echo(f"{len(chosen)} runs, about {(SETUP_SECONDS + sum(chosen.values())) / 60:.0f} min on two idle cores.")
    return chosen


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--data", type=FOLDER, required=True, help="The tables, laid out as datasets.py says.")
@click.option("--large", type=FOLDER, help="Holds adult_1m.csv, housing_10m.csv and the like. Others are generated.")
@click.option("--arx", metavar="CLASSPATH", help="ARX's jar, or its classes and libraries. Needs a JDK.")
@click.option("--peers-python", type=click.Path(exists=True), help="The Python of an environment with anonypy, anjana.")
@click.option("--only", default="", metavar="REGEX", help='The runs to make, such as "adult-k10/" or "slow".')
@click.option("--skip", metavar="REGEX", help="Runs to leave out.")
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Of each short run.")
@click.option("--timeout", type=float, default=1800, show_default=True, help="Seconds for one command.")
@click.option("--list", "only_list", is_flag=True, help="Print the chosen runs and their length, and stop.")
@click.option("--output", type=Path, required=True, help="A folder. New results join those already in it.")
def main(
    data: Path,
    large: Path | None,
    arx: str | None,
    peers_python: str | None,
    only: str,
    skip: str | None,
    repeats: int,
    timeout: float,
    only_list: bool,
    output: Path,
) -> None:
    commands = {tool: peers.pypi_command(peers_python, tool) for tool in ("anonypy", "anjana")} if peers_python else {}
    chosen = _select({"pg-anon", *commands, *(["arx"] if arx else [])}, only, skip, repeats)
    if only_list:
        return
    results = Results(output / "compare.json")
    if chosen:
        with tempfile.TemporaryDirectory() as scratch, private_database(timeout) as db:
            commands |= {"arx": peers.arx_command(arx, Path(scratch))} if arx else {}
            _run(Bench(db, data, large, commands), set(chosen), repeats, results)
    write_report(results, output)


def _run(bench: Bench, chosen: set[str], repeats: int, results: Results) -> None:
    yardstick = bench.yardstick(repeats)
    click.echo(f"yardstick: {yardstick:.2f} s")

    def add(run: str, record: Record) -> None:
        relative = {"yardstick": yardstick, "yardsticks": record["wall"] / yardstick} if "wall" in record else {}
        results.add(run, record | relative)

    if HELP in chosen:
        add(HELP, median_run(lambda: timed([*PG_ANON, "--help"], bench.db.timeout)[0], repeats))
    for name, work in WORKS.items():
        if tools := [tool for tool in work.tools if f"{name}/{tool}" in chosen]:
            dataset = bench.dataset(work)
            for tool in tools:
                add(f"{name}/{tool}", bench.measure(work, dataset, tool, repeats))


if __name__ == "__main__":
    main()
