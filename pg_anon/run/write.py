"""Write, verify, and put in place: the part of a release that `publish` and `erase` share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from pg_anon.db.catalog import log
from pg_anon.db.connection import Connection
from pg_anon.db.release import checks, labels, ledger, series
from pg_anon.db.release.placement import Placement
from pg_anon.db.release.store import Store
from pg_anon.db.release.writer import LABELS, Writer
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn
from pg_anon.policy.overrides import for_classes
from pg_anon.policy.requirement import sensitive_rules, sql_requirement
from pg_anon.results.checks import Check, Verification
from pg_anon.results.release import Figures

if TYPE_CHECKING:
    from pg_anon.engine.series.record import Step


@dataclass(frozen=True)
class Written:
    """A release that is in the database, in a transaction that is yet to be committed."""

    id: int
    store: Store
    relation: str  # what readers will get, under its private name if a swap is still to come


def series_requirement(
    policy: Policy, output: list[OutputColumn], step: "Step", former_names: dict[str, str]
) -> dict[str, Any]:
    """What SQL must find in the classes and in the cohorts. The engine gives only its decisions."""
    state = step.series.state
    return sql_requirement(for_classes(policy, state.added, state.adopted_cohorts > 0), output, state.sensitive) | {
        "cohorts": sensitive_rules(policy, state.sensitive),
        "values": list(policy.having("sensitive", "keep")),
        "former_names": {name: former for name, former in former_names.items() if former != name},
    }


def write(
    conn: Connection, release: int, step: "Step", writer: Writer, placement: Placement | None, is_preview: bool
) -> Written:
    """Store a release that is already in the log: its ledger, its rows and its labels.

    With no `placement` readers get nothing.
    """
    after, name = step.series, step.series.policy.name or ""
    labels.save_classes(conn, release, after.labels, after.means, step.outcome.sizes)
    if not is_preview:
        ledger.save(conn, release, after.ledger)
        if step.changes is None:
            series.begin(conn, name, release)
        series.save(conn, name, release, msgspec.to_builtins(after.state), after.fingerprint)
    ledger.prune(conn, name, release, series.previous(conn, name))

    is_view = after.policy.form == "view"
    swaps = bool(placement and placement.swaps)
    if step.changes is not None and writer.can_patch and not swaps:
        store = writer.patch(release, after.ledger, step.changes)
    else:
        frozen = is_view and not is_preview and bool(placement and placement.before)
        store = writer.create(release, after.ledger, step.changes, after.state.added, frozen)
    log.set_store(conn, release, store.id, step.first_cohort)
    if after.policy.person:
        ledger.save_people(conn, release, store, LABELS)
    if not placement:
        return Written(release, store, store.view)
    relation = placement.show(store.view) if is_view else placement.copy(writer.in_order(store), release)
    return Written(release, store, relation)


def verify(conn: Connection, written: Written, *more: Check) -> Verification:
    """Run the checks on the written rows. A failure ends the transaction."""
    verified = Verification.of([*checks.of_written(conn, written.relation, written.id), *more])
    if not verified.passed:
        raise PrivacyError(
            f"The written rows failed their check, so nothing was published: {verified.failures}.",
            "Unless a trigger or rule alters the release's table, this is a fault in pg-anon: please report it.",
        )
    return verified


def figures_of(step: "Step", verified: Verification, first_loss: float | None) -> Figures:
    """What the log keeps of a release. `first_loss` is that of the first in its series, unless this is it."""
    outcome, policy = step.outcome, step.series.policy
    return Figures(
        **vars(step.counts),
        classes=int(np.count_nonzero(outcome.sizes)),
        k=verified.k or 0,
        l=verified.l,
        t=verified.t,
        loss=outcome.loss,
        loss_drift=0.0 if first_loss is None else outcome.loss - first_loss,
        loss_by_column=outcome.loss_by_column,
        method=policy.method,
        effort=policy.effort,
        details=outcome.details,
        checks=verified.checks,
        advice=step.advice,
    )
