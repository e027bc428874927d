"""The stages of one `publish`, in one transaction, so that readers get a verified release or keep the last."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pg_anon.db.catalog import log, policies
from pg_anon.db.connection import Connection
from pg_anon.db.population import population_checks
from pg_anon.db.release import checks, estimates, grants, series
from pg_anon.db.release.comments import release_comments
from pg_anon.db.release.placement import Placement
from pg_anon.db.release.store import Store, drop_unused
from pg_anon.db.release.writer import TEMPLATE, Writer
from pg_anon.db.source.relation import Source
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import former_output_names
from pg_anon.progress import Progress
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.release import Figures, Release
from pg_anon.run import overlap, prepare, write
from pg_anon.run.audiences import MainRelease, planned_audiences, remove_others
from pg_anon.run.choose import load_hierarchies
from pg_anon.run.engine import Engine
from pg_anon.run.estimates import draw_estimates
from pg_anon.run.guards import refuse_unsafe_policy

if TYPE_CHECKING:
    from pg_anon.engine.series.record import Step
    from pg_anon.results.estimates import Estimates


@dataclass(frozen=True)
class Order:
    """What to publish, once flags and the stored policy are put together."""

    name: str
    stored: policies.StoredPolicy
    policy: Policy
    source: Source
    new_draft: DraftedPolicy | None


class Publishing:
    """A release in the making. Making one refuses all that can be refused before the source is read.

    Args:
        conn: In the release's transaction, and holding its lock.
        order: What to publish.
        fresh: Start a new series.
        engine: The resources for grouping.
        stages: Is told of each stage.
    """

    def __init__(self, conn: Connection, order: Order, fresh: bool, engine: Engine, stages: Progress) -> None:
        self._conn = conn
        self._order = order
        self._engine = engine
        self._stages = stages
        self._is_preview = is_preview = not order.stored.approved
        self._is_fresh = fresh and not is_preview
        policy = order.policy
        grants.require_roles(conn, policy.grant)
        hierarchies, self._versions = load_hierarchies(conn, policy)
        subject = prepare.alone(order.name, policy, order.source, hierarchies)
        refuse_unsafe_policy(conn, order.source, policy)
        self._subject = subject = subject if is_preview or fresh else prepare.in_series(conn, subject)
        self._placement = Placement(conn, order.name, policy, release_comments(subject.output), is_preview)
        if is_preview:
            self._refuse_unsafe_preview()
        self._estimated = None
        if policy.estimates:
            relation = self._placement.relation
            self._estimated = estimates.EstimatedRelation(conn, policy, subject.output, relation, is_preview)

    def run(self) -> Release:
        """Read, group, write and verify, and put the release in place. The caller commits."""
        subject, stages = self._subject, self._stages
        with stages.stage("read"), self._engine.loading():
            reading = self._read()
        step = prepare.group(reading, reading.snapshot.policy, subject, self._engine)
        drawn = {}
        if self._estimated:
            with stages.stage("estimate"):
                drawn = draw_estimates(subject.source, reading.rows.columns, step, subject.hierarchies)
        with stages.stage("write"):
            requirement = write.series_requirement(reading.snapshot.policy, subject.output, step, subject.former_names)
            requirement["population"] = reading.population_requirement
            written = self._write(step, requirement, drawn)
        with stages.stage("verify"):
            figures = self._verify(reading, step, requirement, written)

        main = MainRelease(written.id, step.series, written.store, subject.hierarchies, figures)
        by_audience = {}
        for audience in self._audiences:
            with stages.stage("audiences"):
                by_audience[audience.relation] = audience.publish(main, self._engine, reading)
        warnings = self._put_in_place(written.id)

        order = self._order
        draft = replace(order.new_draft or DraftedPolicy(order.policy), policy=order.stored.policy)
        return Release(
            **vars(figures),
            id=written.id,
            name=order.name,
            relation=self._placement.relation,
            estimates=self._estimated.relation if self._estimated else None,
            audiences=by_audience,
            number=None if self._is_preview else step.series.number,
            preview=self._is_preview,
            draft=draft if self._is_preview else None,
            columns_left_out=[column for column in order.source.columns if column not in order.policy.columns],
            warnings=[*step.warnings, *warnings, *self._warnings(reading, figures)],
            seconds=stages.seconds,
        )

    def _read(self) -> prepare.Reading:
        """The snapshot gives the release's column types, so every relation is planned before its rows are fetched."""
        conn, subject, head = self._conn, self._subject, self._subject.head
        snapshot = prepare.take(conn, subject, self._engine)
        earlier = Store(head.store) if head and head.store else None
        self._writer = Writer(conn, subject.policy, subject.output, snapshot, earlier, subject.former_names)
        self._placement.plan(TEMPLATE, former_output_names(subject.output, subject.former_names))
        if self._estimated:
            self._estimated.plan(subject.source.columns, subject.former_names)
        self._audiences = []
        if not self._is_preview:
            self._audiences = planned_audiences(conn, snapshot.policy, subject.source, is_fresh=not head)
        return prepare.find_rows(conn, subject, prepare.read(conn, subject, snapshot, self._stages, self._is_preview))

    def _write(self, step: "Step", requirement: dict[str, Any], drawn: dict[str, "Estimates"]) -> write.Written:
        conn, order = self._conn, self._order
        number = None if self._is_preview else step.series.number
        origin = order.stored.name, order.stored.version
        release = log.add(conn, order.name, number, self._is_fresh, *origin, order.policy, self._versions, requirement)
        written = write.write(conn, release, step, self._writer, self._placement, self._is_preview)
        if self._estimated:
            self._estimated.write(release, self._writer, written.store, drawn, step.outcome.sizes)
        self._sources = overlap.personal_relations(conn, order.source, order.policy)
        if not self._is_preview:
            series.describe_source(conn, order.name, self._subject.signature, self._sources)
        return written

    def _verify(
        self, reading: prepare.Reading, step: "Step", requirement: dict[str, Any], written: write.Written
    ) -> Figures:
        conn, head = self._conn, self._subject.head
        before = reading.series.state.sensitive if reading.series else {}
        now = step.series.state.sensitive
        newly_decided = [
            rule for rule in requirement["cohorts"] if before.get(rule["column"]) != now.get(rule["column"])
        ]
        more = checks.of_exempt_values(conn, reading.snapshot, newly_decided) + population_checks(conn, written.id)
        if self._estimated:
            more += self._estimated.check(written.relation, written.id)
        figures = write.figures_of(step, write.verify(conn, written, *more), head.first_loss if head else None)
        log.set_figures(conn, written.id, figures)
        return figures

    def _put_in_place(self, release: int) -> list[str]:
        """This may lock readers out, so it comes last. Returns warnings."""
        conn, name, policy = self._conn, self._order.name, self._order.policy
        sources = list(self._sources.values())
        self._placement.finish(release, sources)
        grants.grant(conn, self._placement.relation, policy.schema, policy.grant)
        warnings = []
        if self._estimated:
            warnings += self._estimated.finish(release, sources)
        else:
            estimates.remove(conn, name)
        for audience in self._audiences:
            warnings += audience.finish(sources, grants_anew=True)
        if not self._is_preview:
            remove_others(conn, name, self._audiences)
        drop_unused(conn, name)
        return warnings

    def _refuse_unsafe_preview(self) -> None:
        name, before = self._order.name, self._placement.before
        approve = f"Review it with `pg-anon policy show {name}`, then run `pg-anon policy approve {name}`."
        if self._order.policy.grant:
            raise UsageError("A preview cannot be granted: its policy is not approved.", approve)
        if before and not before.preview and not before.withdrawn:
            raise UsageError(f'The policy is not approved, and a preview would replace the release "{name}".', approve)

    def _warnings(self, reading: prepare.Reading, figures: Figures) -> list[str]:
        audit = checks.of_privileges(self._conn, self._order.name)
        warnings = [f"{check.detail}." for check in audit if not check.passed]
        if not reading.snapshot.key:
            warnings.append(
                "The source has no primary key, so its rows are followed from release to release by their content. "
                'If some columns identify a row, add them to the policy as key = ["..."].'
            )
        elif reading.update and reading.update.match.by_content:
            warnings.append("The keys have been given out anew, so the rows were recognised by their content.")
        erased = int((reading.update.match.entries < 0).sum()) if reading.update else 0
        if erased:
            warnings.append(f"The source still has {erased:,} erased row(s). They stay out, and count as suppressed.")
        suppressed = figures.rows_suppressed - erased
        if suppressed > self._order.policy.max_suppression * reading.snapshot.rows + 1e-9:
            warnings.append(
                f"{suppressed:,} rows are suppressed, more than max_suppression. It does not limit the rows that are "
                "held back because they would expose a person's repeated value, or their labels may not follow them."
            )
        return warnings
