"""Time every feature on synthetic tables of several sizes, one factor at a time."""

import json
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from benchmarks.database import NAME, RELEASE, Database, private_database
from benchmarks.measure import HERE, Record, Results, cell, markdown_table, median_run, stages, timed
from benchmarks.synthetic import LEAVES, SENSITIVE, SHAPES, USUAL, tree
from pg_anon.cli.options import Listed
from pg_anon.hierarchy.files import tree_csv

MOST_GROWTH = 1.2  # ten times the rows may cost twelve times the time
SLOWEST = 5
THREE_NUMBERS = {"diagnosis": None, "salary": SENSITIVE, "bonus": SENSITIVE, "debt": SENSITIVE}


@dataclass
class Bench:
    """Keeps the table and the usual release from one case to the next."""

    db: Database
    rows: int
    scratch: Path
    shape: str | None = None
    released: bool = False

    def use(self, shape: str) -> None:
        if self.shape != shape:
            self.shape, self.released = shape, False
            self.db.conn.execute(SHAPES[shape].create("source", self.rows))
            self.db.repair("source")

    def approve(self, shape: str = "usual", **settings: Any) -> None:
        self.use(shape)
        self.released = False
        self.db.approve("source", SHAPES[shape].policy(settings), SHAPES[shape].hierarchies)

    def publish(self, shape: str = "usual", **settings: Any) -> Record:
        self.approve(shape, **settings)
        record = self.db.publish()
        self.released = shape == "usual" and not settings
        return record

    def release(self) -> None:
        if not self.released:
            self.publish()

    def on_release(self, *arguments: str) -> Record:
        self.release()
        return self.command(*(argument.format(scratch=self.scratch) for argument in arguments))

    def command(self, *arguments: object) -> Record:
        record, printed = self.db.command(*arguments, "--json")
        return record | {"seconds": json.loads(printed).get("seconds", {})}

    def verify_in_sql(self) -> Record:
        self.release()
        return self._time(f"SELECT * FROM pganon.verify('{NAME}')")

    def publish_again(self, changed: bool) -> Record:
        self.release()
        if changed:
            self.shape, self.released = None, False
            self.db.change_one_percent("source")
        return self.db.publish()

    def reload_with_new_keys(self) -> Record:
        self.release()
        self.shape, self.released = None, False
        self.db.conn.execute(f"ALTER TABLE source ALTER id TYPE bigint USING id + {10 * self.rows}")
        self.db.repair("source")
        return self.db.publish()

    def erase(self) -> Record:
        record = self.on_release("erase", NAME, "--key", "7")
        self.released = False
        return record

    def plan(self, *arguments: object) -> Record:
        self.approve()
        return self.command("plan", "--name", NAME, *arguments)

    def publish_with(self, *flags: object) -> Record:
        self.approve()
        return self.command("publish", "--name", NAME, *flags)

    def publish_on_dask(self) -> Record:
        from distributed import LocalCluster

        with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
            return self.publish_with("--scheduler", cluster.scheduler_address)

    def apply_policy(self) -> Record:
        """The guards take nearly all of its time."""
        self.approve()
        return self.command("policy", "approve", NAME)

    def query(self, relation: str) -> Record:
        """A dashboard's query, on the release or on a plain table with the same rows."""
        self.release()
        self.db.conn.execute(f"DROP TABLE IF EXISTS flat; CREATE TABLE flat AS TABLE {RELEASE}")
        self.db.repair("flat")
        return median_run(partial(self._time, f"SELECT age, sex, ward, count(*) FROM {relation} GROUP BY 1, 2, 3"), 3)

    def _time(self, query: str) -> Record:
        start = perf_counter()
        self.db.conn.execute(query)
        return {"wall": perf_counter() - start}

    def draft(self) -> Record:
        self.use("usual")
        self.released = False
        self.db.reset()
        return self.command("publish", "--table", "source", "--k", 10)

    def import_hierarchy(self) -> Record:
        self.released = False
        self.db.reset()
        (self.scratch / "codes.csv").write_text(tree_csv(tree(LEAVES, 10, 5)))
        return self.command("hierarchy", "import", "codes", self.scratch / "codes.csv")

    def frame(self) -> Record:
        self.use("usual")
        (self.scratch / "job.pickle").write_bytes(pickle.dumps((USUAL.policy({}), USUAL.hierarchies)))
        with (
            self.db.conn.cursor().copy("COPY source TO STDOUT (FORMAT csv, HEADER)") as copy,
            (self.scratch / "source.csv").open("wb") as file,
        ):
            file.writelines(copy)
        record, printed = timed([sys.executable, HERE / "drivers/frame.py", self.scratch], self.db.timeout)
        return record | json.loads(printed)


def _publish(shape: str = "usual", **settings: Any) -> Callable[[Bench], Record]:
    return partial(Bench.publish, shape=shape, **settings)


def _on_release(*arguments: str) -> Callable[[Bench], Record]:
    return lambda bench: bench.on_release(*arguments)


CASES: dict[str, Callable[[Bench], Record]] = {
    "kam-rct": _publish(),
    "verify": _on_release("verify", NAME),
    "verify-in-sql": Bench.verify_in_sql,
    "verify-table": _on_release(
        *f"verify --table {RELEASE} --quasi age,sex,zip,job,admitted --sensitive diagnosis --k 10 --l 2".split()
    ),
    "report": _on_release("report", NAME, "--output", "{scratch}/report.html"),
    "export-csv": _on_release("export", NAME, "--output", "{scratch}/release.csv"),
    "export-parquet": _on_release("export", NAME, "--output", "{scratch}/release.parquet"),
    "again-unchanged": partial(Bench.publish_again, changed=False),
    "again-1%-changed": partial(Bench.publish_again, changed=True),
    "again-new-keys": Bench.reload_with_new_keys,
    "query-view": partial(Bench.query, relation=RELEASE),
    "query-flat": partial(Bench.query, relation="flat"),
    "erase": Bench.erase,
    "plan-3-k": lambda bench: bench.plan("--k", "5,10,20"),
    "plan-12-months": lambda bench: bench.plan("--months", 12, "--arrivals", 0.04, "--deletions", 0.01),
    "approve": Bench.apply_policy,
    "draft-and-preview": Bench.draft,
    "import-100000-leaves": Bench.import_hierarchy,
    "dataframe": Bench.frame,
    "kam-rct-paper": _publish(effort="paper"),
    "kam-rct-max": _publish(effort="max"),
    "full-domain": _publish(method="full-domain"),
    **{f"full-domain-{effort}": _publish(method="full-domain", effort=effort) for effort in ("paper", "max")},
    **{
        method + f"-{effort}" * (effort != "normal"): _publish(method=method, effort=effort, l=3, columns=THREE_NUMBERS)
        for method in ("weighted-buckets", "personalized-buckets")
        for effort in ("normal", "paper", "max")
    },
    "one-thread": lambda bench: bench.publish_with("--jobs", 1),
    "dask-2-workers": Bench.publish_on_dask,
    "estimates": _publish(estimates=True),
    "fixed-labels": _publish(labels="fixed"),
    "audience": _publish(audiences={"public": {"k": 30}}),
    "k2": _publish(k=2),
    "k500": _publish(k=500),
    "l1": _publish(l=1),
    **{f"l3-{kind}": _publish(l=3, diversity=kind) for kind in ("distinct", "entropy", "recursive", "frequency")},
    "t0.3-equal": _publish(t=0.3),
    "t0.2-ordered": _publish(t=0.2, columns={"diagnosis": None, "salary": SENSITIVE}),
    "as-table": _publish(**{"as": "table"}),
    **{f"shape-{shape}": _publish(shape) for shape in SHAPES if shape != "usual"},
    "shape-30-quasi-full-domain": _publish("30-quasi", method="full-domain"),
}


def write_report(results: Results, folder: Path) -> None:
    by_size: dict[int, dict[str, Record]] = {}
    for name, record in results.records.items():
        case, size = name.split("/")
        by_size.setdefault(int(size), {})[case] = record
    sizes = sorted(by_size)
    text = f"{results.machines}.\n\n## Growth in time\n\n" + markdown_table(
        ["case", *(f"{small:,} to {large:,} rows" for small, large in pairwise(sizes))],
        ([case, *(_growth(by_size, case, *pair) for pair in pairwise(sizes))] for case in CASES),
    )
    for rows in reversed(sizes):
        records = {case: by_size[rows][case] for case in CASES if case in by_size[rows]}
        slowest = sorted(((r["wall"], case) for case, r in records.items() if "wall" in r), reverse=True)[:SLOWEST]
        text += f"\n## {rows:,} rows\n\nSlowest: {', '.join(f'{case} ({wall:.1f} s)' for wall, case in slowest)}.\n"
        if failed := [case for case, record in records.items() if "error" in record]:
            text += f"Failed or out of time: {', '.join(failed)}.\n"
        text += "\n" + markdown_table(
            ["case", "seconds", "peak MB", "loss", "seconds by stage"],
            (
                [case, cell(r, "wall", ".2f"), cell(r, "peak_mb", ",.0f"), cell(r, "loss", ".4f"), stages(r)]
                for case, r in records.items()
            ),
        )
    (folder / "width.md").write_text(text)


def _growth(by_size: dict[int, dict[str, Record]], case: str, small: int, large: int) -> str:
    before, after = (by_size[rows].get(case, {}).get("wall") for rows in (small, large))
    if not before or not after:
        return ""
    return f"{after / before:.1f} x" + " **superlinear**" * (after / before > MOST_GROWTH * large / small)


@click.command(help=f"{__doc__}\n\nThe cases: {', '.join(CASES)}.")
@click.option("--rows", "sizes", type=Listed(int), default="10000,1000000", show_default=True, metavar="N,N")
@click.option("--only", default="", metavar="REGEX", help="The cases to run.")
@click.option("--skip", metavar="REGEX", help="Cases to leave out.")
@click.option("--timeout", type=float, default=300, show_default=True, help="Seconds for one command.")
@click.option("--output", type=Path, required=True, help="A folder. New results join those already in it.")
def main(sizes: list[int], only: str, skip: str | None, timeout: float, output: Path) -> None:
    chosen = [case for case in CASES if re.search(only, case) and not (skip and re.search(skip, case))]
    results = Results(output / "width.json")
    with tempfile.TemporaryDirectory() as scratch, private_database(timeout) as db:
        for size in sizes:
            bench = Bench(db, size, Path(scratch))
            for case in chosen:
                results.add(f"{case}/{size}", median_run(partial(CASES[case], bench), 1))
                write_report(results, output)


if __name__ == "__main__":
    main()
