"""`plan` estimates the source's risk in its population."""

import pytest

import pg_anon
from tests.support.tables import QUASI, create, publish


def test_plan_reads_the_weights_and_the_release_shows_their_means(db):
    create(db, "x int, w numeric", [(1, 45.5), (2, 17), (3, 60), (3, 40)])
    publish(db, {"x": QUASI, "w": {"role": "survey_weight"}}, population={"size": 160})

    risk = pg_anon.plan(db.dsn, table="source").risk

    assert risk.survey.expected == pytest.approx(0.08579129 + 0.17707583 + 2 * 0.01877883)
    assert (risk.population.sampling_fraction, risk.population.estimator) == (0.025, "Pitman")
    assert risk.unique_sets[0].unique_rows == 2
    assert db.value("SELECT sum(w) FROM anonymized.source") == pytest.approx(db.value("SELECT sum(w) FROM source"))
