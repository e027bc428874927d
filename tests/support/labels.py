"""Labelling given classes of one column, as a series does, with no method and no database."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pg_anon.columns import Labels
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.quasi import encode
from pg_anon.formats.frames import read_frame
from pg_anon.policy.toml import as_policy


class Labelled(NamedTuple):
    labels: Labels
    decision: QuasiDecision


def relabel(classes, earlier=None, decision=None, *, rule=None, hierarchy=None, **settings):
    """The label of each list of values. The first classes are those of `earlier`, and must cover what they showed."""
    column = {"role": "quasi"} | (rule or {}) | ({"hierarchy": "h"} if hierarchy else {})
    policy = as_policy({"k": 2, "columns": {"x": column}} | settings)
    frame = pd.DataFrame({"x": [value for values in classes for value in values]})
    decided = {"x": decision} if decision else {}
    table = encode(read_frame(frame, policy), policy, {"h": hierarchy}, decided, earlier and {"x": earlier})
    [axis] = table.axes
    shown = np.tile([axis.scale.last, 0], (len(classes), 1, 1))
    if earlier:
        shown[: len(earlier.text), 0] = np.stack(axis.enclose(*axis.scale.restore(earlier)), axis=1)
    spans = table.spans(np.repeat(np.arange(len(classes), dtype=np.int32), list(map(len, classes))), shown)
    return Labelled(axis.scale.describe(*spans[:, 0].T), axis.decision)
