"""Spans become what readers see: printed classes, in the order of their labels."""

import numpy as np

from pg_anon.columns import Array, Labels
from pg_anon.engine.encode.table import Table
from pg_anon.engine.rows import number_equal_rows


def print_classes(table: Table, spans: Array) -> tuple[Array, dict[str, Labels]]:
    """The printed class of each group, where groups with equal labels share one, and the printed classes' labels."""
    described = []
    label_of_group = np.empty(spans.shape[:2], np.int64)
    ranks = np.empty_like(label_of_group)
    for column, axis in enumerate(table.axes):
        label_of_group[:, column], examples = number_equal_rows(spans[:, column])
        labels = axis.scale.describe(*spans[examples, column].T)
        described.append(labels)
        ranks[:, column] = _ranks(labels)[label_of_group[:, column]]
    printed, examples = number_equal_rows(ranks)
    return printed, {
        axis.name: _pick(labels, label_of_group[examples, column])
        for column, (axis, labels) in enumerate(zip(table.axes, described, strict=True))
    }


def _ranks(labels: Labels) -> Array:
    """Each label's place in the release's order. Labels that print alike share one."""
    if not labels.leaves:  # On a line, the spans already come in the order of their bounds.
        return np.arange(len(labels.text))
    order = {text: rank for rank, text in enumerate(sorted({*labels.text} - {None}))}
    return np.array([order.get(text, len(order)) for text in labels.text], np.int64)


def _pick(labels: Labels, which: Array) -> Labels:
    if labels.low is None or labels.high is None:
        return Labels(labels.text[which], leaves=labels.leaves)
    return Labels(labels.text[which], labels.low[which], labels.high[which], labels.leaves)
