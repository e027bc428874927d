"""The comments on a release and its columns, which BI tools show as descriptions."""

from psycopg.sql import SQL, Identifier

from pg_anon.db.connection import Connection
from pg_anon.policy.model import Form
from pg_anon.policy.output import OutputColumn

Comments = dict[str | None, str]  # by column; None stands for the relation itself

ON_RELEASE = (
    "Anonymized by pg-anon. Rows with the same generalized columns form a class of several people. "
    "Bands of different classes may overlap, and some source rows may be left out."
)
ON_COLUMN = {
    "label": "Generalized {0}: a value, a band or group that contains it, or * for any. NULL where it is unknown. "
    "Labels can overlap, so the count for one is not the total for its range.",
    "low": "The lowest that {0} can be in this row; NULL where there is no lower bound. "
    "For sorting and filtering: counts and averages by it lean low.",
    "high": "The highest that {0} can be in this row; NULL where there is no upper bound. "
    "For sorting and filtering: counts and averages by it lean high.",
    "mean": "The mean of {0} in this row's class, as first released, and not the row's own value. "
    "Extreme values count as less extreme ones. NULL where too few people have a value.",
    "weight": "The mean of the survey weight {0} in this row's class, as first released. Totals by it stay right.",
    "estimate": "Estimated {0}: a plausible value drawn inside the row's label, and not the row's true value. "
    "A group's name, or NULL, stands in for values that few people have.",
    "value": "{0}, as in the source unless the policy rounds it. "
    "NULL where it is unknown, or withheld to protect someone who left or changed.",
}
# A comment that has one of these forms is ours, and follows the column's role. Any other is the user's, and stays.
OUR_FORMS = (*ON_COLUMN.values(), "{0}, unchanged.")


def release_comments(output: list[OutputColumn]) -> Comments:
    return {None: ON_RELEASE, **{name: ON_COLUMN[part].format(source) for name, source, part in output}}


def read_comments(conn: Connection, relation: str) -> Comments:
    query = """SELECT attname, description FROM pg_description
               LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
               WHERE (classoid, objoid) = ('pg_class'::regclass, $1::regclass)"""
    return dict(conn.execute(query, [relation]).fetchall())


def write_comments(conn: Connection, relation: str, form: Form, ours: Comments, earlier: Comments) -> None:
    """Set our comments, except where `earlier` has one that someone else wrote."""
    statements = []
    for column, text in ours.items():
        if column in earlier and not _is_ours(earlier[column]):
            text = earlier[column]
        target = SQL(f"{form} {{}}").format(SQL(relation))
        if column is not None:
            target = SQL("COLUMN {}.{}").format(SQL(relation), Identifier(column))
        statements.append(SQL("COMMENT ON {} IS {}").format(target, text))
    conn.execute(SQL("; ").join(statements))


def _is_ours(comment: str) -> bool:
    forms = (form.split("{0}") for form in OUR_FORMS)
    return any(comment.startswith(start) and comment.endswith(end) for start, end in forms)
