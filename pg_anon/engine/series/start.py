"""The first release of a series."""

from collections.abc import Mapping

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Column
from pg_anon.engine.grouping.repeats import sensitive_marks
from pg_anon.engine.means import first_means
from pg_anon.engine.pipeline import Job, anonymize
from pg_anon.engine.series import state as series_state
from pg_anon.engine.series.identity import Identity, choose_lanes, person_numbers, trace_rows
from pg_anon.engine.series.record import Step
from pg_anon.engine.series.state import Series, SeriesState
from pg_anon.engine.series.withhold import measure_variety
from pg_anon.ledger import Flag, Ledger
from pg_anon.results.release import RowCounts


def start(columns: Mapping[str, Column], identity: Identity, kept: Array | None, job: Job) -> Step:
    """Group the rows, deal them into cohorts, and open a ledger with an entry for each.

    Args:
        columns: The source's columns that the engine reads.
        identity: The source's keys.
        kept: A hash of each row's kept columns, if there are any.
        job: The policy and the resources.
    """
    policy = job.policy
    seed = series_state.new_seed()
    outcome = anonymize(
        columns, policy, job.hierarchies, job.executor, job.progress, job.part_rows, seed, job.population
    )
    assert outcome.dealt and outcome.is_too_alike is not None
    with job.progress.stage("label"):
        rows = len(outcome.classes)
        shown = outcome.classes != NO_CLASS
        lanes = choose_lanes(policy, [])
        ledger = Ledger(
            keys=identity.key_of_row if identity.has_key else np.zeros(rows, np.int64),
            classes=outcome.classes,
            groups=outcome.dealt.groups,
            cohorts=outcome.dealt.cohorts,
            shown=shown,
            flags=np.zeros(rows, np.int16),
            people=np.full(rows, person_numbers(columns, policy)),
            marks=sensitive_marks(outcome.requirement),
            traces=trace_rows(columns, kept, lanes),
        )
        ledger.flag(outcome.is_too_alike, Flag.TOO_ALIKE)
        state = SeriesState(
            seed=seed,
            quasi=outcome.decisions,
            sensitive=outcome.requirement.decisions,
            has_key=identity.has_key,
            lanes=lanes,
            variety=measure_variety(outcome.requirement.against(shown), shown),
        )
        means = first_means(columns, outcome, policy)
    published = int(shown.sum())
    counts = RowCounts(rows_published=published, rows_suppressed=rows - published, rows_new=published)
    return Step(outcome, Series(1, policy, ledger, outcome.labels, state, identity.fingerprint, means), counts)
