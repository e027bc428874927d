"""The benchmark tables, with their policies and hierarchies, from a data folder laid out like this:

adult/adult.csv, adult/adult_hierarchy_<column>.csv    Becker and Kohavi (UCI), as in ARX's repository
housing/housing.csv                                    Pace and Barry, as in github.com/kaylode/k-anonymity
diabetes/dataset_diabetes.zip                          Strack et al. (UCI)
nist/national2019.csv                                  NIST's Diverse Communities Data Excerpts (SDNist)
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from pg_anon.api.anonymize import read_frame
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.hierarchy.files import read_tree
from pg_anon.hierarchy.kinds import Tree
from pg_anon.policy.model import Policy
from pg_anon.policy.validation import parse_policy

NAMES = ("adult", "housing", "diabetes")
ADULT_QUASI = ["sex", "age", "race", "marital-status", "education", "native-country", "workclass", "salary-class"]
HOUSING_QUASI = ["longitude", "latitude", "housing_median_age", "median_income", "median_house_value"]
DIABETES_QUASI = ["race", "gender", "age", "time_in_hospital", "payer_code", "medical_specialty"]
NIST_QUASI = ["AGEP", "SEX", "MSP", "RAC1P", "HOUSING_TYPE", "OWN_RENT", "EDU", "PINCP_DECILE", "DVET", "DEYE"]


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    columns: dict[str, dict[str, Any]]  # the policy's [columns]
    hierarchies: dict[str, Tree]

    def policy(self, **settings: Any) -> Policy:
        """k = 10 and l = 1, unless the settings, named as in TOML, say otherwise."""
        return parse_policy({"k": 10, "l": 1, "columns": self.columns} | settings)

    def sample(self, rows: int, seed: int = 0) -> "Dataset":
        chosen = np.random.default_rng(seed).choice(len(self.frame), rows, replace=False)
        return replace(self, frame=self.frame.iloc[chosen].reset_index(drop=True))

    def task(self, executor: Executor, **settings: Any) -> Task:
        """The encoded table, for timing a method alone."""
        policy = self.policy(**settings)
        columns = read_frame(self.frame, policy)
        table, requirement = encode(columns, policy, self.hierarchies, {}), build_requirement(columns, policy, {})
        return Task(table, requirement, policy, int(policy.max_suppression * len(table)), executor)


def load(folder: Path, name: str, *, age_hierarchy: bool = False, csv: Path | None = None) -> Dataset:
    """`csv` replaces the rows of adult or housing, as with an enlarged copy. `age_hierarchy` is for adult."""
    if name == "diabetes":
        with ZipFile(folder / "diabetes/dataset_diabetes.zip") as archive:
            frame = pd.read_csv(
                archive.open("dataset_diabetes/diabetic_data.csv"), keep_default_na=False, low_memory=False
            )
        columns = {column: {"role": "quasi", "missing": ["?"]} for column in DIABETES_QUASI}
        others: dict[str, Any] = {"patient_nbr": {"role": "person"}, "diag_1": {"role": "sensitive", "missing": ["?"]}}
        return Dataset(frame, columns | others, {})

    if name == "nist":
        frame = pd.read_csv(folder / "nist/national2019.csv", usecols=NIST_QUASI, dtype=str).astype({"AGEP": int})
        return Dataset(frame, {column: {"role": "quasi"} for column in NIST_QUASI}, {})

    frame = pd.read_csv(csv or folder / name / f"{name}.csv", sep=";", engine="pyarrow")
    if name == "housing":
        exact = {column: {"role": "quasi", "step": "exact"} for column in HOUSING_QUASI}
        return Dataset(frame, exact | {"ocean_proximity": {"role": "sensitive"}}, {})

    trees = {
        column: read_tree(folder / f"adult/adult_hierarchy_{column}.csv", header=False, delimiter=";")
        for column in ADULT_QUASI
        if column != "age" or age_hierarchy
    }
    quasi = {column: {"role": "quasi"} | ({"hierarchy": column} if column in trees else {}) for column in ADULT_QUASI}
    return Dataset(frame, quasi | {"occupation": {"role": "sensitive"}}, trees)
