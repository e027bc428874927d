"""The KAM-RCT paper's experiment on Adult: loss and CPU time against KACA and GAA-CP, on one thread.
Then the other published methods, each beside its effort `normal`.

python -m benchmarks.paper DATA_FOLDER [--repeats 5] [--images docs/images]
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import click
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from benchmarks.baselines import gaa_cp, kaca
from benchmarks.datasets import Dataset, load
from pg_anon.api.anonymize import anonymize
from pg_anon.columns import Array
from pg_anon.engine.grouping.repair import repair
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods import group
from pg_anon.engine.rows import class_sizes, compact

ROWS = (5_000, 10_000, 20_000, 30_000)
KS = (5, 10, 25, 50)


def kam_rct(task: Task) -> Array:
    return compact(repair(task.table, task.requirement, compact(group(task).classes)))


# Each method's function, effort, and colour and marker in the plots
METHODS: dict[str, tuple[Callable[[Task], Array], str, str, str]] = {
    "KACA": (lambda task: kaca(task.table, task.policy.k, task.policy.seed), "paper", "#999999", "s"),
    "GAA-CP": (lambda task: gaa_cp(task.table, task.policy.k, task.policy.seed), "paper", "#009e73", "^"),
    "kam-rct paper": (kam_rct, "paper", "#d55e00", "D"),
    "kam-rct normal": (kam_rct, "normal", "#0072b2", "o"),
}


def measure(adult: Dataset, banded: Dataset, executor: Executor, rows: int, k: int, seed: int) -> Iterator[Any]:
    """Every method on the same random rows. KACA alone gets age as a hierarchy, which it needs."""
    for name, (method, effort, _, _) in METHODS.items():
        sample = (banded if name == "KACA" else adult).sample(rows, seed)
        task = sample.task(executor, k=k, effort=effort, seed=seed, max_suppression=0)
        start = time.process_time()
        classes = method(task)
        seconds = time.process_time() - start
        if classes.min() < 0 or class_sizes(classes).min() < k:
            raise AssertionError(f"{name} is not {k}-anonymous")
        yield {"rows": rows, "k": k, "method": name, "loss": task.table.loss(classes), "seconds": seconds}


def compare_efforts(folder: Path) -> pd.DataFrame:
    """These methods draw no random numbers at `paper`, so one run is enough."""
    adult, housing = load(folder, "adult", age_hierarchy=True), load(folder, "housing")
    secrets = {name: {"role": "sensitive"} for name in ("median_income", "median_house_value")}
    columns = {name: rule for name, rule in housing.columns.items() if rule["role"] == "quasi"} | secrets
    cases: list[tuple[Dataset, dict[str, Any]]] = [
        (adult, {"method": "full-domain", "k": 5, "l": 1, "max_suppression": share}) for share in (0, 0.01)
    ]
    cases += [
        (housing, {"method": method, "k": k, "l": l, "max_suppression": 0.2, "columns": columns})
        for method in ("weighted-buckets", "personalized-buckets")
        for k, l in ((3, 3), (10, 3), (10, 5))
    ]
    runs = []
    for (data, settings), effort in product(cases, ("paper", "normal")):
        summary = anonymize(data.frame, data.policy(effort=effort, **settings), data.hierarchies).attrs["pg_anon"]
        figures = {name: summary[name] for name in ("loss", "rows_suppressed", "classes")}
        measures = {name: value for name, value in summary["details"].items() if isinstance(value, float)}
        runs.append(settings | {"effort": effort} | figures | measures)
    return pd.DataFrame(runs).drop(columns="columns")


def plot(means: pd.DataFrame, figure_of: str, label: str, path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, len(ROWS), sharey=True)
    for rows, panel in zip(ROWS, panels, strict=True):
        for name, (_, _, colour, marker) in METHODS.items():
            panel.plot(KS, means[figure_of].xs((rows, name), level=("rows", "method")), marker=marker, color=colour)
        panel.set(title=f"{rows:,} rows", xlabel="k", xticks=KS)
        panel.grid(axis="y", alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    if figure_of == "seconds":
        panels[0].set_yscale("log")
        panels[0].yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    else:
        panels[0].set_ylim(bottom=0)
    panels[0].set_ylabel(label)
    figure.legend(panels[0].lines, METHODS, loc="outside upper center", ncols=len(METHODS), frameon=False)
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True, help="The paper used 20.")
@click.option("--images", type=click.Path(file_okay=False, path_type=Path), default="docs/images", show_default=True)
def main(folder: Path, repeats: int, images: Path) -> None:
    tables = load(folder, "adult"), load(folder, "adult", age_hierarchy=True)
    with ThreadPoolExecutor(1) as executor:
        list(measure(*tables, executor, ROWS[0], KS[1], 0))  # compiles the kernels
        cases = [(rows, k, seed) for seed in range(repeats) for rows in ROWS for k in KS]
        with click.progressbar(cases, file=sys.stderr) as bar:
            runs = pd.DataFrame([run for case in bar for run in measure(*tables, executor, *case)])
    means = runs.groupby(["rows", "k", "method"]).mean()
    click.echo(f"Means of {repeats} runs\n{means.unstack().round(4).to_string()}")
    click.echo(compare_efforts(folder).round(4).to_string(index=False, na_rep=""))
    images.mkdir(parents=True, exist_ok=True)
    plot(means, "loss", "loss", images / "paper-loss.png")
    plot(means, "seconds", "CPU seconds", images / "paper-time.png")


if __name__ == "__main__":
    main()
