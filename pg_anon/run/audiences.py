"""Publishing a release's audiences, in the release's own transaction, once it has been verified."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs

from pg_anon.columns import Kind
from pg_anon.db.catalog import log
from pg_anon.db.connection import Connection
from pg_anon.db.release import audiences, estimates, grants, labels, ledger, publication
from pg_anon.db.release.comments import release_comments
from pg_anon.db.release.placement import Placement, remove
from pg_anon.db.release.store import Store
from pg_anon.db.release.writer import LABELS, TEMPLATE, Writer
from pg_anon.db.source.relation import Source
from pg_anon.errors import PrivacyError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.audiences import audience_policies
from pg_anon.policy.model import Policy
from pg_anon.policy.output import averaged_columns, former_output_names, in_earlier_order, output_columns
from pg_anon.policy.overrides import for_classes
from pg_anon.policy.validation import parse_policy
from pg_anon.results.release import Figures
from pg_anon.run import write
from pg_anon.run.engine import Engine
from pg_anon.run.estimates import donor_classes, draw_estimates, remember_groups
from pg_anon.run.prepare import Reading

if TYPE_CHECKING:
    from pg_anon.engine.series.record import Step
    from pg_anon.engine.series.state import Series


@dataclass(frozen=True)
class MainRelease:
    """The release that audiences are made from. It is written, but not yet committed."""

    id: int
    series: "Series"
    store: Store
    hierarchies: dict[str, Hierarchy]
    figures: Figures


class Audience:
    """One audience. It is made before the long work, so that it can refuse early. Call `write`, then `finish`.

    Args:
        conn: In the release's transaction.
        policy: The audience's own, from `audience_policies`.
        main_name: The name of the release that it is made from.
        kinds: The kind of each quasi-identifier.
        history: Its releases so far in this series, oldest first.
    """

    def __init__(
        self, conn: Connection, policy: Policy, main_name: str, kinds: Mapping[str, Kind], history: list[log.LogEntry]
    ) -> None:
        self._conn = conn
        self._policy = policy
        self.name = name = policy.name or ""
        self._kinds = kinds
        self._history = history
        self._output = output_columns(policy, kinds)
        self._former_names: dict[str, str] = {}
        if history:
            self._former_names = policy.former_names(_logged_policy(history[-1]).columns)
            self._output = in_earlier_order(self._output, history[-1].requirement["columns"], self._former_names)
        grants.require_roles(conn, policy.grant)
        self._placement = Placement(conn, name, policy, release_comments(self._output), False, part_of=main_name)
        self.relation = self._placement.relation
        self._estimated: estimates.EstimatedRelation | None = None

    def publish(self, main: MainRelease, engine: Engine, reading: Reading) -> Figures:
        """`write`, for a release that fails if its audience does."""
        if figures := self.write(main, engine, reading):
            return figures
        raise PrivacyError(
            f'No class of the audience "{self.name}" meets its requirement, so nothing was published.',
            "Lower its k or l, or take it out of the policy.",
        )

    def write(self, main: MainRelease, engine: Engine, reading: Reading | None) -> Figures | None:
        """Merge, write and verify. Returns None if no class meets the requirement. An erasure has no `reading`."""
        conn, policy = self._conn, self._policy
        earlier = self._load_earlier(main.series)
        step = self._merge(main, earlier, engine, reading)
        if not step.counts.rows_published:
            return None

        writer = Writer(conn, policy, self._output, None, main.store, {})
        self._placement.plan(TEMPLATE, former_output_names(self._output, self._former_names))
        if reading and policy.estimates:
            self._estimated = estimates.EstimatedRelation(conn, policy, self._output, self.relation, preview=False)
            self._estimated.plan(reading.snapshot.source.columns, self._former_names)
            drawn = draw_estimates(reading.snapshot.source, reading.rows.columns, step, main.hierarchies)
        elif earlier and not reading:
            self._estimated = estimates.reopen(conn, policy, self._output, self.relation)
            remember_groups(step, earlier.labels)

        self._release = release = self._record(main, step)
        # The rows are the main release's, in its groups. Each group now takes the labels of its class in the audience.
        writer.fill_labels(release, replace(step.series.ledger, groups=main.series.ledger.groups))
        if policy.person:
            ledger.save_people(conn, release, main.store, LABELS)
        written = write.Written(release, main.store, self._placement.copy(writer.in_order(main.store), release))
        if self._estimated and reading:
            self._estimated.write(release, writer, main.store, drawn, step.outcome.sizes)
        elif self._estimated and earlier:
            self._estimated.carry_over(release, writer, main.store, *donor_classes(earlier.ledger, step.series.ledger))

        more = self._estimated.check(written.relation, release) if self._estimated else []
        first_loss = self._history[0].figures["loss"] if self._history else None
        figures = write.figures_of(step, write.verify(conn, written, *more), first_loss)
        shared = {key: getattr(main.figures, key) for key in ("rows_withheld", "rows_outdated", "rows_lingering")}
        figures = replace(figures, **shared)
        log.set_figures(conn, release, figures)
        return figures

    def finish(self, sources: list[str], grants_anew: bool) -> list[str]:
        """Put it in place, just before the commit, and grant it as its policy says if asked to. Returns warnings."""
        self._placement.finish(self._release, sources)
        if grants_anew:
            grants.grant(self._conn, self.relation, self._policy.schema, self._policy.grant)
        if self._estimated:
            return self._estimated.finish(self._release, sources)
        estimates.remove(self._conn, self.name)
        return []

    def withdraw(self) -> None:
        publication.withdraw(self._conn, publication.require(self._conn, self.name))

    def _load_earlier(self, main: "Series") -> "Series | None":
        """The audience as its last release left it, under today's names for its columns."""
        if not self._history:
            return None
        last = self._history[-1]
        before = _logged_policy(last)
        by_class = labels.load_labels(self._conn, last.id, last.requirement["labelled"])
        means = labels.load_means(self._conn, last.id, averaged_columns(before))
        staying = {name: was for name, was in self._former_names.items() if was in by_class}
        return replace(
            main,
            number=last.number or 0,
            policy=structs.replace(before, columns={name: before.columns[was] for name, was in staying.items()}),
            ledger=ledger.load(self._conn, last.id, 0),
            labels={name: by_class[was] for name, was in staying.items()},
            means={name: means[was] for name, was in self._former_names.items() if was in means},
        )

    def _merge(self, main: MainRelease, earlier: "Series | None", engine: Engine, reading: Reading | None) -> "Step":
        from pg_anon.engine.series.audience import merge_for_audience
        from pg_anon.run.stored import read_stored_values

        state, entries = main.series.state, len(main.series.ledger)
        binding = for_classes(self._policy, state.added, state.adopted_cohorts > 0)
        same_names = {name: name for name in binding.columns}
        stored = read_stored_values(self._conn, main.store, binding, same_names, entries)
        source = None
        if reading:
            source = reading.update.match.entries if reading.update else np.arange(entries, dtype=np.int32)
        with engine.job(binding, main.hierarchies, entries, continues=True) as job:
            return merge_for_audience(main.series, earlier, stored, self._kinds, source, job)

    def _record(self, main: MainRelease, step: "Step") -> int:
        """Enter the release in the log and the ledger, and return its id."""
        conn, after = self._conn, step.series
        requirement = write.series_requirement(self._policy, self._output, step, self._former_names)
        release = audiences.add(conn, main.id, after.number, self._policy, requirement)
        labels.save_classes(conn, release, after.labels, after.means, step.outcome.sizes)
        ledger.save(conn, release, after.ledger)
        ledger.prune(conn, self.name, release, self._history[-1].id if self._history else None)
        return release


def planned_audiences(conn: Connection, policy: Policy, source: Source, is_fresh: bool) -> list[Audience]:
    """The audiences of a policy, each continuing its own releases unless the series starts anew."""
    name = policy.name or ""
    kinds = {column.name: column.kind for column in source.columns.values()}
    return [
        Audience(conn, each, name, kinds, [] if is_fresh else audiences.history(conn, name, each.name or ""))
        for each in audience_policies(policy)
    ]


def readable_audiences(conn: Connection, name: str, kinds: Mapping[str, Kind]) -> list[Audience]:
    """The audiences that readers have now, under the policies that they were last published by."""
    histories = [
        audiences.history(conn, name, each.name) for each in publication.audiences(conn, name) if not each.withdrawn
    ]
    return [Audience(conn, _logged_policy(history[-1]), name, kinds, history) for history in histories]


def remove_others(conn: Connection, name: str, kept: list[Audience]) -> None:
    """Drop the audiences that the policy no longer has. Their ledgers stay, so that one that returns goes on."""
    for published in publication.audiences(conn, name):
        if published.name not in [audience.name for audience in kept]:
            estimates.remove(conn, published.name)
            remove(conn, published, "that audience", "put the audience back")
            ledger.forget_people(conn, published.release)


def _logged_policy(entry: log.LogEntry) -> Policy:
    return parse_policy(tomllib.loads(entry.policy))
