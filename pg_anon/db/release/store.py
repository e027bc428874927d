"""Where a release's rows are kept: a narrow table of values, a table of labels, and a view that joins the two.

A later release deletes and inserts only the cohorts that differ, and widening a label touches one row.
"""

from dataclasses import dataclass
from tempfile import TemporaryFile

from psycopg.sql import SQL, Composable, Composed, Identifier

from pg_anon.db.connection import Connection, local_setting, value, values
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn

PRIVATE_COLUMNS = ("pganon_entry", "pganon_group", "pganon_cohort", "pganon_person")
STATISTICS_TARGET = 20

# The values of one sensitive column that SQL must test cohort by cohort: those that the latest release first showed.
FIRST_SHOWN = """
    SELECT pganon_cohort, {column} FROM {rows} r
    WHERE NOT EXISTS (
        SELECT FROM pganon.ledger_withheld w
        WHERE (w.store, w.entry) = ({store}, r.pganon_entry) AND w.marks[{place}] IS NOT NULL
    ) AND (
        {every_cohort}
        OR pganon_cohort >= (SELECT first_cohort FROM pganon.release WHERE store = {store} ORDER BY id DESC LIMIT 1)
        OR pganon_cohort IN (
            SELECT cohort FROM pganon.ledger_replaced WHERE store = {store} AND {place} = ANY (columns)
        )
    )"""


@dataclass(frozen=True)
class Store:
    """It is numbered after the release that made it, and serves the later ones until the columns change."""

    id: int

    @property
    def view(self) -> str:
        return f"pganon.release_{self.id}"

    @property
    def rows(self) -> str:
        return f"{self.view}_rows"

    @property
    def labels(self) -> str:
        return f"{self.view}_labels"

    def value_columns(self, conn: Connection) -> list[str]:
        """The sensitive and kept columns. The ledger refers to them by their place here, from 1."""
        return [name for name, *_ in describe_columns(conn, self.rows) if name not in PRIVATE_COLUMNS]

    def create_views(self, conn: Connection, output: list[OutputColumn], policy: Policy, added: list[str]) -> None:
        """`added` lists the sensitive columns that no class vouches for, so that every cohort must."""
        views = {self.view: joined(self.rows, self.labels, output)}
        for place, name in enumerate(policy.having("sensitive", "keep"), 1):
            if policy.columns[name].role == "sensitive":
                views[f"{self.view}_new_{place}"] = SQL(FIRST_SHOWN).format(
                    column=Identifier(name), rows=SQL(self.rows), store=self.id, place=place, every_cohort=name in added
                )
        for view, query in views.items():
            conn.execute(SQL("CREATE VIEW {} AS {}").format(SQL(view), query))
            conn.execute("CALL pganon._make_private($1)", [view])

    def count_withheld(self, conn: Connection) -> int:
        query = f"SELECT count(*) FROM {self.rows} JOIN pganon.ledger_withheld ON (store, entry) = ($1, pganon_entry)"
        return value(conn, query, self.id)


def joined(rows: str, labels: str, output: list[OutputColumn], *more: Composable) -> Composed:
    """The query that gives a release's columns, after any `more`, from its two tables."""
    columns = SQL(", ").join([*more, *(Identifier(column.name) for column in output)])
    return SQL("SELECT {} FROM {} JOIN {} USING (pganon_group)").format(columns, SQL(rows), SQL(labels))


def drop_unused(conn: Connection, name: str) -> None:
    """Drop the stores of a name that neither its series nor what readers have refers to."""
    query = """
        SELECT DISTINCT store FROM pganon.release
        WHERE name = $1 AND to_regclass(format('pganon.release_%s_rows', store)) IS NOT NULL
        EXCEPT SELECT store FROM pganon.release WHERE id IN (
            SELECT latest FROM pganon.series UNION SELECT release FROM pganon.publication
        )"""
    for store in map(Store, values(conn, query, name)):
        own_views = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'v' AND oid::regclass::text ~ $1"
        for view in values(conn, own_views, rf"^pganon\.release_{store.id}(_new_\d+)?$"):
            conn.execute(f"DROP VIEW {view}".encode())
        conn.execute(f"DROP TABLE {store.rows}, {store.labels}".encode())
        for table in ("ledger_withheld", "ledger_replaced"):
            conn.execute(f"DELETE FROM pganon.{table} WHERE store = $1".encode(), [store.id])


def describe_columns(conn: Connection, relation: str) -> list[tuple[str, str, int]]:
    """Each column's name, type and collation."""
    query = """SELECT attname, format_type(atttypid, atttypmod), attcollation FROM pg_attribute
               WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
    return conn.execute(query, [relation]).fetchall()


def create_table(conn: Connection, table: str, like: str, name: str) -> None:
    """Make an empty, private table that bears the mark of the release `name`."""
    conn.execute(f"CREATE TABLE {table} (LIKE {like}, CONSTRAINT written_by_pg_anon CHECK (true))".encode())
    # With no replica identity, DELETE fails under a FOR ALL TABLES publication.
    conn.execute(f"ALTER TABLE {table} REPLICA IDENTITY FULL".encode())
    # Unlike the table's name, this comment follows it through a rename.
    conn.execute(SQL("COMMENT ON CONSTRAINT written_by_pg_anon ON {} IS {}").format(SQL(table), name))
    conn.execute("CALL pganon._make_private($1)", [table])


def analyze(conn: Connection, tables: str) -> None:
    """Gather statistics from a small sample, which is enough to plan a join. Autovacuum may refine them later."""
    with local_setting(conn, "default_statistics_target", str(STATISTICS_TARGET)):
        conn.execute(f"ANALYZE {tables}".encode())


def fill_frozen(conn: Connection, table: str, query: Composable) -> None:
    """Fill a table that was just made to take another's place.

    A snapshot that is already open sees frozen rows, whereas it would find the new table empty after an INSERT.
    """
    with TemporaryFile() as spool, conn.cursor() as cursor:
        with cursor.copy(SQL("COPY ({}) TO STDOUT").format(query)) as copy:
            spool.writelines(copy)
        spool.seek(0)
        with cursor.copy(f"COPY {table} FROM STDIN (FREEZE)".encode()) as copy:
            while block := spool.read(1 << 20):
                copy.write(block)
