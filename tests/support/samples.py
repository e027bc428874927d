"""Samples made without a database, for the tests of the guards and the draft."""

from pg_anon.policy.sample import Sample, SampledColumn


def column(name, values, kind="text", type=None, **constraints):
    cells = [None if value is None else str(value) for value in values]
    return SampledColumn(name=name, kind=kind, type=type or kind, cells=cells, **constraints)


def sample(*columns, **details):
    """It is the whole source, unless the details say otherwise."""
    return Sample(**{"columns": {each.name: each for each in columns}, "source_rows": len(columns[0].cells)} | details)
