"""A synthetic `patients` table, with its hierarchies and policy. No row describes a real person."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import pg_anon
from pg_anon.db.connection import connect
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Prefixes

ROWS = 5_000
POLICY = Path(__file__).with_name("patients.toml")
EDUCATION_FILE = Path(__file__).with_name("education.csv")
MARK = "Synthetic data from pg-anon demo"
CREATE_TABLE = f"""
CREATE TABLE public.patients (
    id          integer PRIMARY KEY,
    full_name   text NOT NULL,
    email       text NOT NULL UNIQUE,
    age         integer NOT NULL,
    sex         text NOT NULL,
    zip         text NOT NULL,
    education   text,
    admitted_on date NOT NULL,
    diagnosis   text NOT NULL,
    ward        text NOT NULL
);
COMMENT ON TABLE public.patients IS '{MARK}'
"""

ZIP_AREAS = {"021": 45, "024": 22, "018": 14, "019": 12, "027": 7}
EDUCATION = {
    "Primary school": 3,
    "Some high school": 7,
    "High school": 26,
    "Trade certificate": 6,
    "Some college": 15,
    "Associate": 9,
    "Bachelor": 21,
    "Master": 9,
    "Doctorate": 2,
    None: 2,
}
# Each diagnosis has a frequency, the age at which it peaks, and its share of women.
DIAGNOSES = {
    "Asthma": (8, 30, 0.6),
    "Appendicitis": (6, 25, 0.45),
    "Depression": (8, 35, 0.65),
    "Migraine": (5, 38, 0.75),
    "Kidney stones": (6, 50, 0.35),
    "Type 2 diabetes": (11, 60, 0.45),
    "Breast cancer": (4, 62, 0.99),
    "Prostate cancer": (4, 70, 0.0),
    "Heart attack": (9, 68, 0.35),
    "Pneumonia": (12, 72, 0.5),
    "Stroke": (8, 76, 0.5),
    "Hip fracture": (7, 84, 0.7),
}
# The ward is unrelated to the diagnosis, since a kept column must not give that away.
WARDS = ["North", "South", "East", "West"]
ADMISSIONS_BY_MONTH = [11, 10, 9, 8, 8, 7, 7, 7, 7, 8, 9, 10]


def patients(rows: int = ROWS, seed: int = 0) -> Iterator[tuple[object, ...]]:
    """So many `rows` of the table, which are the same for the same `seed`."""
    rng = random.Random(seed)
    for number in range(1, rows + 1):
        [diagnosis] = rng.choices(list(DIAGNOSES), [weight for weight, _, _ in DIAGNOSES.values()])
        _, peak_age, women = DIAGNOSES[diagnosis]
        [area] = rng.choices(list(ZIP_AREAS), list(ZIP_AREAS.values()))
        [education] = rng.choices(list(EDUCATION), list(EDUCATION.values()))
        [month] = rng.choices(range(1, 13), ADMISSIONS_BY_MONTH)
        yield (
            number,
            f"Patient {number:04}",
            f"p{number:04}@example.org",
            round(rng.triangular(max(18, peak_age - 40), min(103, peak_age + 40), peak_age)),
            "F" if rng.random() < women else "M",
            f"{area}{rng.randrange(10, 50)}",
            education,
            date(2025, month, 1) + timedelta(days=rng.randrange(28)),
            diagnosis,
            rng.choice(WARDS),
        )


def load(dsn: str | None) -> None:
    """Create the table, its hierarchies and its approved policy. Loading again leaves the table's rows alone."""
    with connect(dsn) as conn, conn.transaction():
        [(exists, comment)] = conn.execute(
            "SELECT t IS NOT NULL, obj_description(t, 'pg_class') FROM to_regclass('public.patients') AS t"
        )
        if exists and comment != MARK:
            raise UsageError("This database has a table public.patients of its own.", "Load the demo into a new one.")
        if not exists:
            conn.execute(CREATE_TABLE)
            with conn.cursor().copy("COPY public.patients FROM STDIN") as copy:
                for row in patients():
                    copy.write_row(row)
    pg_anon.import_hierarchy(dsn, "education", EDUCATION_FILE)
    pg_anon.save_hierarchy(dsn, "zip", Prefixes([4, 3, 2, 1], digits=5))
    pg_anon.apply_policy(dsn, POLICY)
