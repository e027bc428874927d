"""k-anonymity by clustering restrained by a threshold."""

import numpy as np

from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.kam_rct import paper, search


def group(task: Task) -> Grouping:
    """Rows that cannot be made to stand come back in short classes."""
    if not len(task.table):
        return Grouping(np.empty(0, np.int32))
    return (paper if task.policy.effort == "paper" else search).group(task)
