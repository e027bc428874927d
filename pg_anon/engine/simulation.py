"""Running a series in memory, on a source that changes at random, to see what it would cost.

The engine is the real one. This module stands in for the source table, and for what PostgreSQL stores and compares.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array, Column, code_type
from pg_anon.engine.pipeline import Job
from pg_anon.engine.series.advance import Update, advance
from pg_anon.engine.series.identity import combined, identify
from pg_anon.engine.series.match import match
from pg_anon.engine.series.record import Step
from pg_anon.engine.series.showing import Values
from pg_anon.engine.series.start import start
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.ledger import Action, Differences
from pg_anon.policy.model import Policy
from pg_anon.results.outlook import Course, Month, Rates

NULL = -1
MOST_DRAWS = 50  # Tries at finding a different value, which a constant column never has.


def simulate(columns: Mapping[str, Column], rates: Rates, months: int, job: Job) -> Course:
    """Release some rows, and release them again after each month's changes.

    Args:
        columns: The source's columns that the engine reads.
        rates: How fast the source changes. Under one seed it changes alike for every setting of `outdated`.
        months: How many releases follow the first.
        job: The policy and the resources.
    """
    policy = job.policy
    source = _Source(columns, policy)
    done: list[Month] = []
    try:
        today = source.read()
        step = start(today, identify(today, source.keys, None), source.kept(), job)
        store = _Store(source.value_codes(), is_withheld=np.zeros(source.value_codes().shape, bool))
        done.append(_month(0, step, len(source)))
        for month in range(1, months + 1):
            source.pass_month(rates)
            step = _release(step, source, store, job)
            done.append(_month(month, step, len(source)))
    except (PrivacyError, UsageError) as error:
        return Course(done, refusal=error.cause)
    return Course(done)


def sample(columns: Mapping[str, Column], policy: Policy, most_rows: int) -> dict[str, Column]:
    """About `most_rows` rows at random. A person's rows are taken together."""
    rows = len(next(iter(columns.values())).codes)
    random = np.random.default_rng(policy.seed)
    draws = random.random(rows)
    if policy.person:
        person = columns[policy.person]
        draws = np.where(person.codes == NULL, draws, random.random(len(person.values) + 1)[person.codes])
    return {name: _column(column, column.codes[draws < most_rows / rows]) for name, column in columns.items()}


class _Source:
    """The table, as each column's codes. The engine never reads a kept column, so its code only counts its changes."""

    def __init__(self, columns: Mapping[str, Column], policy: Policy) -> None:
        self._columns = columns
        self._policy = policy
        self._random = np.random.default_rng(policy.seed)
        self._codes = {name: column.codes.astype(np.int64) for name, column in columns.items()}
        self.keys = np.arange(len(next(iter(self._codes.values()))))
        self._codes |= {name: np.zeros(len(self), np.int64) for name in policy.having("keep")}
        self._next_key = len(self)
        self._people = len(columns[policy.person].values) if policy.person else 0

    def __len__(self) -> int:
        return len(self.keys)

    def read(self) -> dict[str, Column]:
        return {name: self.decode(name, self._codes[name]) for name in self._columns}

    def decode(self, name: str, codes: Array) -> Column:
        if name == self._policy.person:
            return _column(Column(codes, np.arange(self._people), "integer"), codes)
        return _column(self._columns[name], codes)

    def value_codes(self) -> Array:
        """[row, value column]: the sensitive and kept columns, in the order that `Differences` has them."""
        codes = [self._codes[name] for name in self._policy.having("sensitive", "keep")]
        return np.array(codes, np.int64).reshape(len(codes), len(self)).T

    def kept(self) -> Array | None:
        """A hash of each row's kept columns."""
        codes = [self._codes[name] for name in self._policy.having("keep")]
        return combined(np.stack([self.keys, *codes], axis=1)) if codes else None

    def pass_month(self, rates: Rates) -> None:
        rows = len(self)
        stays = self._random.random(rows) >= rates.deletions
        if not stays.any():
            raise PrivacyError("The source would be empty.")
        self.keys = self.keys[stays]
        self._codes = {name: codes[stays] for name, codes in self._codes.items()}
        self._change(np.flatnonzero(self._random.random(len(self)) < rates.changes))
        self._arrive(round(rates.arrivals * rows))

    def _change(self, rows: Array) -> None:
        """Change one sensitive or kept value of each row. A sensitive one becomes that of some other row."""
        rules = self._policy.having("sensitive", "keep")
        chosen = self._random.integers(max(len(rules), 1), size=len(rows))
        for place, (name, rule) in enumerate(rules.items()):
            codes, pending = self._codes[name], rows[chosen == place]
            if rule.role == "keep":
                codes[pending] += 1
                continue
            for _ in range(MOST_DRAWS):
                drawn = self._random.choice(codes, len(pending))
                is_same = drawn == codes[pending]
                codes[pending] = drawn
                pending = pending[is_same]

    def _arrive(self, count: int) -> None:
        """New rows are copies of present ones, and belong to new people."""
        models = self._random.choice(len(self), count, replace=count > len(self))
        for name, codes in self._codes.items():
            is_person = name == self._policy.person
            self._codes[name] = np.append(codes, self._people + np.arange(count) if is_person else codes[models])
        self.keys = np.append(self.keys, self._next_key + np.arange(count))
        self._next_key += count
        self._people += count


@dataclass
class _Store:
    """What each entry of the ledger last showed, and whether it shows that now. Both are [entry, value column]."""

    codes: Array
    is_withheld: Array

    def extend(self, entries: int) -> None:
        padding = (0, entries - len(self.codes)), (0, 0)
        self.codes = np.pad(self.codes, padding)
        self.is_withheld = np.pad(self.is_withheld, padding)


def _release(last: Step, source: _Source, store: _Store, job: Job) -> Step:
    """Do what `publish` does for a later release, and update the store."""
    policy, columns, codes = job.policy, source.read(), source.value_codes()
    found = match(last.series, columns, identify(columns, source.keys, None), source.kept(), policy)
    store.extend(len(found.ledger))

    changed, withheld = codes != store.codes[found.entries], store.is_withheld[found.entries]
    is_listed = withheld.any(axis=1) | (changed.any(axis=1) & found.ledger.shown[found.entries])
    differences = Differences(found.entries[is_listed], changed[is_listed], withheld[is_listed])
    on_show = np.where(store.is_withheld, NULL, store.codes)
    sensitive = {
        name: source.decode(name, on_show[found.ledger.shown, place])
        for place, (name, rule) in enumerate(policy.having("sensitive", "keep").items())
        if rule.role == "sensitive"
    }
    stored = Values(sensitive, np.where(found.ledger.shown, np.cumsum(found.ledger.shown) - 1, -1))
    step = advance(last.series, Update(columns, found, differences, stored if policy.keeps_values else None), job)

    assert step.changes
    entries, actions = step.changes.entries, step.changes.actions
    store.codes[entries] = np.where(actions == Action.SHOW, codes[step.changes.rows], store.codes[entries])
    store.is_withheld[entries] = np.where(
        actions == Action.KEEP, store.is_withheld[entries], actions == Action.WITHHOLD
    )
    return step


def _column(like: Column, codes: Array) -> Column:
    """A column of these codes, with only the values that they use, as if it had been read from a table."""
    used = np.unique(codes[codes != NULL])
    places = np.where(codes == NULL, NULL, np.searchsorted(used, codes))
    return Column(places.astype(code_type(len(used))), like.values[used], like.kind, like.largest)


def _month(month: int, step: Step, source_rows: int) -> Month:
    counts = step.counts
    return Month(
        month=month,
        loss=step.outcome.loss,
        withheld=counts.rows_withheld / counts.rows_published,
        outdated=counts.rows_outdated / counts.rows_published,
        left_out=(counts.rows_suppressed + counts.rows_waiting) / source_rows,
    )
