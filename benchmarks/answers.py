"""Answers from pg-anon's estimates, beside those from ARX and SynDiffix: counts, correlations and models."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

import pg_anon
from benchmarks import answers_score, datasets, months, peers
from benchmarks.answers_score import Questions
from benchmarks.database import RELEASE, Database, private_database
from benchmarks.datasets import Dataset
from benchmarks.measure import markdown_table
from benchmarks.score import ANY, is_number, quasi_identifiers
from pg_anon.hierarchy.kinds import Tree

SAMPLE_ROWS = 10_000
TIMEOUT = 3_600
QUESTIONS = {
    "adult": Questions({"age": 5}, outcome="age", label="salary-class"),
    "housing": Questions(
        {"longitude": 1, "latitude": 1, "housing_median_age": 5, "median_income": 1, "median_house_value": 50_000},
        outcome="median_house_value",
        label="ocean_proximity",
    ),
    "diabetes": Questions({}, outcome="time_in_hospital", label="age"),
    "nist": Questions({"AGEP": 5}, outcome="AGEP", label="MSP"),
}


def split(folder: Path, name: str, rows: int) -> tuple[Dataset, pd.DataFrame]:
    """A random sample in a form that every tool takes, and the other rows, on which the classifier is tested."""
    dataset = datasets.load(folder, name)
    frame, quasi = dataset.frame, quasi_identifiers(dataset)
    if name == "diabetes":
        frame = frame.drop_duplicates("patient_nbr")
    # The peers' drivers want one sensitive column. With l = 1 it is only carried along.
    sensitive = next((column for column, rule in dataset.columns.items() if rule["role"] == "sensitive"), quasi[-1])
    columns = {
        column: {key: value for key, value in dataset.columns[column].items() if key != "missing"} for column in quasi
    }
    columns[sensitive] = {"role": "sensitive"}
    frame = frame[list(columns)].sample(frac=1, random_state=0, ignore_index=True)
    return Dataset(frame[:rows], columns, dataset.hierarchies), frame[rows:]


def from_arx(dataset: Dataset, classpath: str) -> pd.DataFrame:
    """ARX's local generalization, with a value drawn evenly inside each label."""
    quasi = quasi_identifiers(dataset)
    words = [name for name in quasi if not is_number(dataset, name)]
    flat = {name: Tree([(value,) for value in sorted(dataset.frame[name].unique())]) for name in words}
    dataset = replace(dataset, hierarchies=flat | dataset.hierarchies)
    with tempfile.TemporaryDirectory() as scratch:
        command = peers.arx_command(classpath, Path(scratch))
        _, release = peers.peer_release(command, dataset, {"rounds": 100}, TIMEOUT)
    rng = np.random.default_rng(0)
    for name in quasi:
        if name in words:
            paths = dataset.hierarchies[name].paths
            leaves = {label: [path[0] for path in paths if label in (*path, ANY)] for label in set(release[name])}
            release[name] = [leaves[label][rng.integers(len(leaves[label]))] for label in release[name]]
        else:
            low, high = release[name].str.extract(peers.BOUNDS).astype(float).T.to_numpy()
            is_whole = (dataset.frame[name] % 1 == 0).all()
            release[name] = np.floor(rng.uniform(low, high + 1)) if is_whole else rng.uniform(low, high)
    return release


def from_syndiffix(dataset: Dataset, python: str) -> pd.DataFrame:
    """All columns as one table, with the default settings."""
    words = [name for name in dataset.frame if not is_number(dataset, name)]
    # The driver reads CSV, and would take codes such as 1 and 2 for numbers.
    frame = dataset.frame.assign(**{name: "v" + dataset.frame[name] for name in words})
    flat = {name: Tree([(value,) for value in frame[name].unique()]) for name in words}
    _, release = peers.peer_release(
        peers.pypi_command(python, "syndiffix"), Dataset(frame, dataset.columns, flat), {}, TIMEOUT
    )
    return release.assign(**{name: release[name].str.removeprefix("v") for name in words})


def from_pg_anon(dataset: Dataset, **settings: object) -> pd.DataFrame:
    policy = dataset.policy(**settings)
    return pg_anon.anonymize(dataset.frame, policy, dataset.hierarchies, estimated=True)


def compare(data: Path, output: Path, arx: str | None, peers_python: str | None) -> str:
    """Every tool on the same sample of each table. A peer's rows are kept in `output`, and are not made twice."""
    lines = []
    for name, questions in QUESTIONS.items():
        dataset, unseen = split(data, name, SAMPLE_ROWS)
        source = dataset.frame
        releases = {"pg-anon": from_pg_anon(dataset)}
        for tool, given, run in (("arx", arx, from_arx), ("syndiffix", peers_python, from_syndiffix)):
            path = output / f"{name}-{tool}.csv"
            if given and not path.exists():
                run(dataset, given).to_csv(path, index=False)
            if path.exists():
                releases[tool] = pd.read_csv(path, dtype=str, keep_default_na=False)
        releases["another sample"] = unseen[:SAMPLE_ROWS]
        for tool, release in releases.items():
            release = _typed_like(source, release)
            figures = [f"{answers_score.distance(source, release, width, questions.bands):.4f}" for width in (1, 2, 3)]
            figures.append(f"{answers_score.correlation_error(source, release):.4f}")
            figures.append(f"{answers_score.coefficient_error(source, release, questions.outcome):.1%}")
            is_held_out = tool != "another sample"
            figures.append(
                f"{answers_score.gain_kept(source, release, unseen, questions.label):.0%}" if is_held_out else ""
            )
            lines.append([name, tool, *figures])
    header = ["Table", "Tool", "One column", "Two", "Three", "Correlations", "Coefficients", "Classifier"]
    return markdown_table(header, lines)


def whole_tables(data: Path) -> str:
    """pg-anon alone, on all rows."""
    adult, nist = datasets.load(data, "adult"), datasets.load(data, "nist")
    of_adult = _typed_like(adult.frame, from_pg_anon(adult, l=2))
    of_nist = _typed_like(nist.frame, from_pg_anon(nist, k=6))
    training, unseen = split(data, "adult", 2 * SAMPLE_ROWS)
    of_training = _typed_like(training.frame, from_pg_anon(training, k=5))
    remaining, of_month_12 = month_12(adult)
    bands, label = QUESTIONS["adult"].bands, QUESTIONS["adult"].label
    remaining = remaining[quasi_identifiers(adult)]
    figures = {
        "Adult, l = 2: distance of two columns": f"{answers_score.distance(adult.frame, of_adult, 2, bands):.4f}",
        "Month 12: two columns": f"{answers_score.distance(remaining, of_month_12, 2, bands):.4f}",
        "Adult: worst count of 100 or more": f"{answers_score.worst_count(adult.frame, of_adult):.1%}",
        "Month 12: worst count of 100 or more": f"{answers_score.worst_count(remaining, of_month_12):.1%}",
        "Adult, k = 5: classifier": f"{answers_score.gain_kept(training.frame, of_training, unseen, label):.1%}",
        "NIST, k = 6: k-marginal": f"{1000 * (1 - answers_score.distance(nist.frame, of_nist, 2, {})):.1f}",
        "NIST, k = 6: worst count of 100 or more": f"{answers_score.worst_count(nist.frame, of_nist):.1%}",
    }
    return markdown_table(["Work", "pg-anon"], figures.items())


def starred_cells(adult: Dataset) -> str:
    """What labels that never overlap cost, with age in decades."""
    columns = adult.columns | {"age": {"role": "quasi", "step": 10}}
    lines = []
    for name, setting in (("fixed labels", {"labels": "fixed"}), ("full-domain", {"method": "full-domain"})):
        release = pg_anon.anonymize(adult.frame, adult.policy(columns=columns, **setting), adult.hierarchies)
        starred = (release[quasi_identifiers(adult)] == ANY).mean()
        lines.append([name, f"{starred.mean():.1%}", f"{starred['age']:.1%}", f"{starred.max():.1%}"])
    return markdown_table(["Adult", "Cells that are *", "Of age", "Of the worst column"], lines)


def month_12(adult: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The source and the estimates at the end of the series in months.py, where 1% of the rows leave each month."""
    adult = adult.sample(len(adult.frame))
    with private_database(TIMEOUT) as db:
        db.load("pool", adult.frame, keyed=True)
        months.simulate(db, adult, 0.01, {"estimates": True})
        return _read(db, "source"), _read(db, f"{RELEASE}_estimated")


def _read(db: Database, relation: str) -> pd.DataFrame:
    cursor = db.conn.execute(f"TABLE {relation}".encode())
    return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description or []])


def _typed_like(source: pd.DataFrame, release: pd.DataFrame) -> pd.DataFrame:
    """The datasets spell a missing category as a question mark."""
    numbers = list(source.select_dtypes("number"))
    columns = {
        name: release[name].astype(float) if name in numbers else release[name].astype(object).fillna("?")
        for name in source
    }
    return pd.DataFrame(columns)


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="The tables, laid out as datasets.py says.")
@click.option("--output", type=Path, required=True, help="A folder for the results and the peers' rows.")
@click.option("--arx", help="ARX's jar, or a class path.")
@click.option("--peers-python", help="The Python of an environment with syndiffix and pandas 2.")
def main(data: Path, output: Path, arx: str | None, peers_python: str | None) -> None:
    output.mkdir(parents=True, exist_ok=True)
    parts = [compare(data, output, arx, peers_python), whole_tables(data), starred_cells(datasets.load(data, "adult"))]
    tables = "\n".join(parts)
    (output / "answers.md").write_text(tables)
    click.echo(tables)


if __name__ == "__main__":
    main()
