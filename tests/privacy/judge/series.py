"""A source table and its releases, through pg-anon's public API and PostgreSQL."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

from psycopg.rows import dict_row

import pg_anon

TAG = {"role": "keep", "accept": "A copy of the key, which lets the judge follow each row"}


@dataclass(frozen=True)
class Month:
    """The source's rows by tag, the rows that readers saw, and the tags erased so far."""

    source: dict
    release: list
    erased: frozenset = frozenset()

    @cached_property
    def tagged(self):
        return {row["tag"]: row for row in self.release if row["tag"] is not None}

    @property
    def untagged(self):
        return [row for row in self.release if row["tag"] is None]

    def edited(self, source=None, release=None):
        """A doctored copy, for negative controls. Each argument maps tags to new values, or to None for no row."""

        def apply(edits, rows):
            return {tag: row | edits.get(tag, {}) for tag, row in rows.items() if edits.get(tag, {}) is not None}

        return Month(apply(source or {}, self.source), list(apply(release or {}, self.tagged).values()), self.erased)


class Series:
    """Edit `rows`, which maps tags to rows, and call `publish`. `months` records every release.

    A row's key is its tag, unless `keys` gives it another.
    """

    def __init__(self, db, types, columns, *, has_key=True, **policy):
        self.db = db
        self.names = list(types)
        self.rows = {}
        self.keys = {}
        self.erased = frozenset()
        self.months = []
        self.audience_months = defaultdict(list)
        definitions = ", ".join(f"{name} {kind}" for name, kind in types.items())
        db.sql(f"CREATE TABLE source (id int {'PRIMARY KEY' if has_key else ''}, tag int, {definitions})")
        # These tests do far more damage in a month than the guards against a bad load allow.
        self.policy = {"table": "source", "max_gone": 1, "max_drift": 1}
        self.apply(columns=columns | {"tag": TAG}, **policy)

    def apply(self, **changes):
        self.policy |= changes
        pg_anon.apply_policy(self.db.dsn, self.policy)

    def publish(self, **flags):
        with self.db.connect(autocommit=False) as conn, conn.cursor() as cursor:
            cursor.execute("DELETE FROM source")
            with cursor.copy("COPY source FROM STDIN") as copy:
                for tag, row in self.rows.items():
                    copy.write_row([self.keys.get(tag, tag), tag, *(row[name] for name in self.names)])
        pg_anon.publish(self.db.dsn, table="source", jobs=1, **flags)
        return self._read(deepcopy(self.rows))

    def erase(self, tags, **whom):
        """Delete these rows and erase them at once. `whom` names them to pg-anon, by `key` or by `person`."""
        self.db.sql("DELETE FROM source WHERE tag = ANY (%s)", [list(tags)])
        pg_anon.erase(self.db.dsn, "source", **whom)
        self.erased |= set(tags)
        for tag in tags:
            self.rows.pop(tag, None)
        return self._read({tag: row for tag, row in self.months[-1].source.items() if tag not in tags})

    def verify(self):
        return pg_anon.verify(self.db.dsn, "source")

    def as_first_named(self, row):
        """A released row with the columns that the judge expects, whatever the policy releases today."""
        return row

    def _read(self, source):
        with self.db.connect(row_factory=dict_row) as conn:

            def month(name):
                rows = conn.execute(f"SELECT * FROM anonymized.{name}")
                return Month(source, list(map(self.as_first_named, rows)), self.erased)

            self.months.append(month("source"))
            for audience in self.policy.get("audiences", {}):
                copies = self.audience_months[audience]
                # An audience that starts late saw nothing in the earlier months.
                copies += [replace(earlier, release=[]) for earlier in self.months[len(copies) : -1]]
                copies.append(month(f"source_{audience}"))
        return self.months[-1]
