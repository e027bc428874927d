"""Twelve monthly releases of Adult: what a series loses as rows arrive, change and leave."""

import json
from pathlib import Path

import click

import pg_anon
from benchmarks import datasets
from benchmarks.database import NAME, Database, private_database
from benchmarks.datasets import Dataset

MONTHS = 12
FIRST_ROWS = 19_000
ARRIVALS = 1_000
CHANGES = 50
AT_RANDOM = "id IN (SELECT id FROM source ORDER BY md5(id || ' ' || %s) LIMIT %s)"


def simulate(db: Database, dataset: Dataset, leaving: float, settings: dict[str, object]) -> str:
    db.conn.execute(f"DROP TABLE IF EXISTS source; CREATE TABLE source AS SELECT * FROM pool WHERE id <= {FIRST_ROWS}")
    db.approve("source", dataset.policy(**{"l": 2, "key": ["id"]} | settings).to_dict(), dataset.hierarchies)
    first = last = pg_anon.publish(db.dsn, name=NAME)
    rows = FIRST_ROWS
    for month in range(MONTHS - 1):
        rows -= db.conn.execute(f"DELETE FROM source WHERE {AT_RANDOM}", [month, round(leaving * rows)]).rowcount
        db.conn.execute(f"UPDATE source SET age = age + 1 WHERE {AT_RANDOM}", [-month - 1, CHANGES])
        start = FIRST_ROWS + month * ARRIVALS
        rows += db.conn.execute(
            "INSERT INTO source SELECT * FROM pool WHERE id - %s BETWEEN 1 AND %s", [start, ARRIVALS]
        ).rowcount
        last = pg_anon.publish(db.dsn, name=NAME)
    missing, withheld, outdated = (
        count / rows for count in (last.rows_suppressed, last.rows_withheld, last.rows_outdated)
    )
    losses = f"{first.loss:.3f} | {last.loss:.3f}"
    return f"| {json.dumps(settings)} | {leaving:.1%} | {losses} | {withheld:.1%} | {outdated:.1%} | {missing:.1%} |"


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="The tables, laid out as datasets.py says.")
@click.option("--leaving", default="0,0.01,0.05", show_default=True, help="Shares of the rows deleted each month.")
@click.option("--policy", multiple=True, default=["{}"], help="""Settings, such as '{"k": 5}'. May be repeated.""")
def main(data: Path, leaving: str, policy: tuple[str, ...]) -> None:
    adult = datasets.load(data, "adult")
    adult = adult.sample(len(adult.frame))
    click.echo("| Policy | Deleted each month | Loss in month 1 | In month 12 | Withheld | Outdated | Suppressed |")
    click.echo("|---" * 7 + "|")
    with private_database(timeout=600) as db:
        db.load("pool", adult.frame, keyed=True)
        for settings in policy:
            for share in leaving.split(","):
                click.echo(simulate(db, adult, float(share), json.loads(settings)))


if __name__ == "__main__":
    main()
