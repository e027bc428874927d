"""k-anonymity by clustering restrained by a threshold.

`paper.py` has the published steps. `search.py` has the efforts `normal` and `max`, which grow classes (`growth.py`)
and then move rows between them (`local_search.py`). Both see rows as `points.py` lays them out, a block at a time.
For one column (`runs.py`) and for small tables (`small.py`), an exact method offers an alternative.
"""

from dataclasses import replace

import numpy as np

from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.kam_rct import paper, runs, search, small
from pg_anon.engine.privacy.sizing import working_requirement


def group(task: Task) -> Grouping:
    """Group a task's rows. A row that no class can take comes back as a class of one, for the shared repair."""
    if not len(task.table):
        return Grouping(np.empty(0, np.int32))
    if task.policy.effort == "paper":
        return paper.group(task)
    classes = search.group(replace(task, requirement=working_requirement(task.requirement))).classes
    alternatives = small.exhaustive_groupings(task)
    if (column := runs.only_column(task.table)) is not None:
        alternatives.append(runs.best_runs(task, column))
    return Grouping(classes, alternatives=alternatives)
