"""Each method turns an encoded table into a grouping. The requirement, labels, writing and checks are shared."""

from importlib import import_module

from pg_anon.engine.grouping.task import Grouping, Task

PACKAGES = {
    "kam-rct": "kam_rct",
    "full-domain": "full_domain",
    "weighted-buckets": "buckets",
    "personalized-buckets": "buckets",
}


def group(task: Task) -> Grouping:
    return import_module(f"{__name__}.{PACKAGES[task.policy.method]}").group(task)
