"""Draw the README's picture: one chart of the demo's patients, from the source and from the estimates."""

from pathlib import Path

import click
from matplotlib.figure import Figure

import pg_anon
from benchmarks.database import private_database
from pg_anon.demo import data

QUERY = "SELECT greatest(least(age / 10 * 10, 90), 20), count(*) FROM {} WHERE sex = %s GROUP BY 1 ORDER BY 1"
TITLES = {"public.patients": "The source", "anonymized.patients_estimated": "The release, k = 10"}
SEXES = {"F": ("Women", "#2a6f97", -2), "M": ("Men", "#e09f3e", 2)}


@click.command(help=__doc__)
@click.option("--output", type=Path, default=Path("docs/images/answers.png"), show_default=True)
def main(output: Path) -> None:
    figure = Figure(figsize=(8, 2.3), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    with private_database(timeout=600) as db:
        data.load(db.dsn)
        pg_anon.publish(db.dsn, table="patients")
        for panel, (relation, title) in zip(panels, TITLES.items(), strict=True):
            for sex, (name, colour, shift) in SEXES.items():
                counts = dict(db.conn.execute(QUERY.format(relation).encode(), [sex]).fetchall())
                panel.bar([decade + shift for decade in counts], list(counts.values()), 4, color=colour, label=name)
            panel.set_title(f"{title}: {relation}", loc="left", fontsize=9)
            panel.set_xticks(range(20, 100, 10), ["<30", *(f"{age}s" for age in range(30, 90, 10)), "90+"])
            panel.set_xlabel("Age", fontsize=8)
            panel.tick_params(labelsize=8, length=0)
            panel.spines[["top", "right", "left"]].set_visible(False)
            panel.grid(axis="y", color="#e6e6e6")
            panel.set_axisbelow(True)
    panels[0].set_ylabel("Patients", fontsize=8)
    panels[0].legend(frameon=False, fontsize=8, loc="upper right")
    figure.savefig(output, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
