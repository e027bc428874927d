"""k-map and δ-presence, with ARX's subset of Adult as the source and all of Adult as the population."""

import json
from pathlib import Path
from typing import Any

import click
import pandas as pd

import pg_anon
from benchmarks import datasets
from benchmarks.database import NAME, RELEASE, private_database
from benchmarks.datasets import ADULT_QUASI
from tests.support.population import Roll

FULL_DOMAIN = {"method": "full-domain"}
# The name, the policy's settings, those under [population], and whether age has ARX's hierarchy.
CASES: list[tuple[str, dict[str, Any], dict[str, Any], bool]] = [
    ("kam-rct", {}, {}, False),
    ("kam-rct", {}, {"k": 5}, False),
    ("kam-rct", {}, {"max_presence": 0.5}, False),
    ("kam-rct", {}, {"max_presence": 0.2}, False),
    ("kam-rct, ARX's ages", {}, {"k": 5}, True),
    ("full-domain", FULL_DOMAIN, {"k": 5}, False),
    ("full-domain, ARX's ages", FULL_DOMAIN, {"k": 5}, True),
    ("full-domain, any suppression", FULL_DOMAIN | {"max_suppression": 1}, {"k": 5}, False),
    ("full-domain", FULL_DOMAIN, {"max_presence": 0.5}, False),
]


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="The tables, laid out as datasets.py says.")
@click.option("--k", default=2, show_default=True, help="The fewest rows in a class.")
def main(data: Path, k: int) -> None:
    adult = datasets.load(data, "adult")
    paths = {name: {path[0]: path[1:] for path in tree.paths} for name, tree in adult.hierarchies.items()}
    roll = Roll(adult.frame[ADULT_QUASI], paths)
    click.echo("| Method | `[population]` | Loss | Fewest matches | Highest chance | People singled out |")
    click.echo("|---" * 6 + "|")
    with private_database(timeout=600) as db:
        db.load("census", adult.frame[ADULT_QUASI])
        for name, settings, asked, age_hierarchy in CASES:
            subset = datasets.load(data, "adult", age_hierarchy=age_hierarchy, csv=data / "adult/adult_subset.csv")
            db.reset()
            db.load("source", subset.frame, keyed=True)
            population = {"population": asked | {"table": "census"}} if asked else {}
            db.approve("source", subset.policy(k=k, **settings, **population).to_dict(), subset.hierarchies)
            loss = pg_anon.publish(db.dsn, name=NAME).loss
            rows = db.conn.execute(f"TABLE {RELEASE}")
            release = pd.DataFrame(rows.fetchall(), columns=[column.name for column in rows.description or []])
            fewest, chance = roll.figures(release, ADULT_QUASI)
            # The attack takes each label for the narrowest over its class, and each bound for someone's age.
            singled_out = "" if settings or age_hierarchy else len(roll.singled_out(release, ADULT_QUASI))
            click.echo(f"| {name} | {json.dumps(asked)} | {loss:.4f} | {fewest} | {chance:.3f} | {singled_out} |")


if __name__ == "__main__":
    main()
