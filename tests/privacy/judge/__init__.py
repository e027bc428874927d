"""A reader of releases who shares no logic with pg-anon, and tries to name someone's sensitive value.

The reader knows the method, everyone's quasi-identifiers, and exactly who arrived, left and changed. It follows rows
from release to release by the kept column `tag`.

    requirement   the privacy models, restated from their definitions
    rule          what a cohort shows from month to month, restated from the manual
    worlds        the exact reader, for small classes: it tries every world that fits what it saw
    subtraction   the reader for whole tables: it intersects and subtracts releases
    truth         whether releases are true of their source, and complete
    verdict       the findings of the last two together
    series        a source table and its releases, through pg-anon's public API
    hospital      a source that lives for months
"""
