"""Full-domain generalization: every value of a column goes to the same level of its hierarchy."""

from typing import Any

from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.full_domain.lattice import Lattice, Levels
from pg_anon.engine.methods.full_domain.patent import climb
from pg_anon.engine.methods.full_domain.search import Search
from pg_anon.errors import PrivacyError

MAX_EFFORT = 10  # The effort `max` has so many times the search budget of `normal`.


def group(task: Task) -> Grouping:
    """Choose a level for each column. The classes that fall short there are still in the result."""
    lattice = Lattice(task.table, task.requirement, task.may_suppress, task.screen)
    details: dict[str, Any]
    if task.policy.effort == "paper":
        levels, rounds = climb(lattice)
        details = {"optimal": False, "rounds": rounds}
    else:
        search = Search(lattice, MAX_EFFORT if task.policy.effort == "max" else 1, task.advance)
        details = {"optimal": search.run(), "nodes_tested": len(search.verdicts)}
        levels = search.best
        if task.policy.population and task.policy.population.max_presence:
            details["optimal"] = (
                False  # A class that is too present may have parts that are not, so bounds can mislead.
            )
    if levels is None:
        raise _no_levels(task, lattice.top)
    details["levels"] = {axis.name: axis.floor + level for axis, level in zip(task.table.axes, levels, strict=True)}
    return Grouping(lattice.row_classes(levels), list(levels), details)


def _no_levels(task: Task, top: Levels) -> PrivacyError:
    capped = [f'"{axis.name}"' for axis, level in zip(task.table.axes, top, strict=True) if level < axis.height]
    return PrivacyError(
        "full-domain found no levels that meet the requirement "
        f"within max_suppression = {task.policy.max_suppression:g}.",
        f"Raise or remove level or max_level on {', '.join(capped)}, raise max_suppression, or lower k or l."
        if capped
        else "Raise max_suppression or max_share, lower l, or use kam-rct, which can leave out single rows.",
    )
