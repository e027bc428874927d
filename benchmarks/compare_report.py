"""The tables and plots of `compare`."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.measure import Record, Results, cell, markdown_table, stages
from benchmarks.works import HELP, TARGETS, TOOL_SETTINGS, WORKS, Target

FIGURES = {"loss": ".4f", "suppressed": ".1%", "k": "d", "wall": ".2f", "yardsticks": ".2f", "peak_mb": ",.0f"}
HEADINGS = {"wall": "seconds", "peak_mb": "peak MB", "group": "seconds grouping", "compiling": "seconds compiling"}
COLOURS = dict(
    zip(
        TOOL_SETTINGS,
        ["#0072b2", "#003a5c", "#3a7ca5", "#56b4e9", "#a6c8dd", "#e69f00", "#d55e00", "#f0c660", "#009e73", "#cc79a7"],
        strict=True,
    )
)


def write_report(results: Results, folder: Path) -> None:
    order = [f"{name}/{tool}" for name, work in WORKS.items() for tool in work.tools] + [HELP]
    records = {run: results.records[run] for run in order if run in results.records}
    targets = markdown_table(["run", "figure", "measured", "target", "met"], (_judge(t, records) for t in TARGETS))
    runs = markdown_table(
        ["run", *(HEADINGS.get(key, key) for key in FIGURES), "seconds by stage"],
        (
            [run, *(cell(record, *figure) for figure in FIGURES.items()), stages(record)]
            for run, record in records.items()
        ),
    )
    yardsticks = sorted({f"{record['yardstick']:.2f} s" for record in records.values() if "yardstick" in record})
    versions = sorted({record["version"] for record in records.values() if "version" in record})
    setting = f"{results.machines}. {', '.join(versions)}. Yardstick: {', '.join(yardsticks)}."
    (folder / "compare.md").write_text(f"{setting}\n\n## Targets\n\n{targets}\n## Runs\n\n{runs}")
    _plot(records, "loss", "Information loss (lower is better)", folder / "loss.png")
    _plot(records, "wall", "Seconds for the whole command", folder / "time.png")


def _figure(records: dict[str, Record], run: str, figure: str) -> float | None:
    record = records.get(run, {})
    return record.get(figure, record.get("seconds", {}).get(figure))


def _judge(target: Target, records: dict[str, Record]) -> list[str]:
    form = FIGURES.get(target.figure, ".2f")
    measured = _figure(records, target.run, target.figure)
    base = _figure(records, target.of, target.figure) if target.of else 1
    row = [target.run, HEADINGS.get(target.figure, target.figure), "" if measured is None else format(measured, form)]
    limit = [] if base is None else [format(target.limit * base, form)]
    goal = " = ".join([f"{target.limit:g} x {target.of}"] * bool(target.of) + limit)
    if measured is None or base is None:
        return [*row, goal, "failed" if "error" in records.get(target.run, {}) else "not run"]
    return [*row, goal, "yes" if round(measured, 4) <= round(target.limit * base, 4) else "**no**"]


def _plot(records: dict[str, Record], key: str, title: str, path: Path) -> None:
    """A panel for each work that a peer ran too, as their scales differ a hundredfold."""
    bars: dict[str, dict[str, float]] = {}
    for run, record in records.items():
        work, tool = run.split("/")
        if key in record:
            bars.setdefault(work, {})[tool] = record[key]
    bars = {work: tools for work, tools in bars.items() if not all(tool.startswith("pg-anon") for tool in tools)}
    if not bars:
        return
    across = min(len(bars), 3)
    down = -(-len(bars) // across)
    figure = Figure(figsize=(4 * across, 0.5 + 1.7 * down), layout="constrained")
    figure.suptitle(title)
    for place, (work, tools) in enumerate(bars.items(), 1):
        axes = figure.add_subplot(down, across, place, title=work, xticks=[], xmargin=0.25)
        drawn = axes.barh(list(tools), list(tools.values()), color=[COLOURS[tool] for tool in tools])
        axes.bar_label(drawn, fmt=f"{{:{FIGURES[key]}}}", padding=3)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=120)
