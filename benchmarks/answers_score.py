"""An analyst's answers from any tool's rows, set beside the source's. It shares no code with the engine."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression, Ridge  # type: ignore[import-untyped]
from sklearn.pipeline import make_pipeline  # type: ignore[import-untyped]
from sklearn.preprocessing import OneHotEncoder, StandardScaler  # type: ignore[import-untyped]

LARGE_COUNT = 100
SMALLEST_SHARE = 0.02  # A rarer category has too noisy a coefficient to compare.
# Some of NIST's categories coincide, so plain least squares has no single solution there.
RIDGE = 0.01


@dataclass(frozen=True)
class Questions:
    """What is asked of one table.

    Attributes:
        bands: The width of the bands in which each number is counted.
        outcome: The number that the regression explains by all other columns.
        label: The category that the classifier predicts from all other columns.
    """

    bands: dict[str, float]
    outcome: str
    label: str


def distance(source: pd.DataFrame, release: pd.DataFrame, width: int, bands: dict[str, float]) -> float:
    """The total variation between the two count tables, averaged over every set of `width` columns."""
    source, release = _banded(source, bands), _banded(release, bands)
    distances = []
    for names in map(list, combinations(source.columns, width)):
        true, shown = (frame[names].value_counts(normalize=True, dropna=False) for frame in (source, release))
        distances.append(true.sub(shown, fill_value=0).abs().sum() / 2)
    return float(np.mean(distances))


def worst_count(source: pd.DataFrame, release: pd.DataFrame) -> float:
    """The largest relative error in the count of any one value that has LARGE_COUNT rows or more."""
    errors = []
    for name in source.columns:
        true = source[name].value_counts()
        true = true[true >= LARGE_COUNT]
        errors += (release[name].value_counts().reindex(true.index, fill_value=0) / true - 1).abs().tolist()
    return max(errors, default=0.0)


def correlation_error(source: pd.DataFrame, release: pd.DataFrame) -> float:
    """The mean difference in Pearson's r, over the pairs of numbers and common categories from different columns."""
    true, shown = _design(source, source), _design(release, source)
    origin = np.array([name for name, _ in true.columns])
    differences = (true.corr() - shown.corr().fillna(0)).abs().to_numpy()
    return float(differences[origin[:, None] != origin].mean())


def coefficient_error(source: pd.DataFrame, release: pd.DataFrame, outcome: str) -> float:
    """How far the coefficients of a standardized ridge regression move, as a share of their length."""
    spread = _design(source.drop(columns=outcome), source, baseline=True).std()

    def coefficients(frame: pd.DataFrame) -> np.ndarray:
        predictors = _design(frame.drop(columns=outcome), source, baseline=True) / spread
        return Ridge(alpha=RIDGE * len(frame)).fit(predictors.to_numpy(), frame[outcome]).coef_

    true = coefficients(source)
    return float(np.linalg.norm(coefficients(release) - true) / np.linalg.norm(true))


def gain_kept(source: pd.DataFrame, release: pd.DataFrame, unseen: pd.DataFrame, label: str) -> float:
    """Of what a logistic regression on the source gains over guessing the commonest label, the release's share."""

    def accuracy(training: pd.DataFrame) -> float:
        features = training.drop(columns=label)
        numbers = list(features.select_dtypes("number"))
        categories = [name for name in features if name not in numbers]
        encoder = make_column_transformer(
            (StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), categories)
        )
        model = make_pipeline(encoder, LogisticRegression(max_iter=1000)).fit(features, training[label])
        return model.score(unseen.drop(columns=label), unseen[label])

    guess = (unseen[label] == source[label].mode()[0]).mean()
    return float((accuracy(release) - guess) / (accuracy(source) - guess))


def _banded(frame: pd.DataFrame, bands: dict[str, float]) -> pd.DataFrame:
    return frame.assign(**{name: np.floor(frame[name] / width + 1e-9) for name, width in bands.items()})


def _design(frame: pd.DataFrame, source: pd.DataFrame, baseline: bool = False) -> pd.DataFrame:
    """Numbers as they are, and an indicator for each common category. `baseline` leaves out the commonest."""
    columns = {}
    for name in frame.columns:
        if pd.api.types.is_numeric_dtype(source[name]):
            columns[name, ""] = frame[name]
            continue
        shares = source[name].value_counts(normalize=True)
        for value in shares.index[shares >= SMALLEST_SHARE][int(baseline) :]:
            columns[name, value] = frame[name] == value
    return pd.DataFrame(columns).astype(float)
