"""What the rest of the program must know about each policy key. Every key declares it, so none can be forgotten."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from msgspec import Struct
from msgspec.structs import fields

EVERY_ROLE = ("quasi", "sensitive", "keep", "person", "survey_weight")


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Goes into the key's annotation.

    Attributes:
        roles: For a column's key, the roles that take it.
        fixed_in_series: Would a change make two releases comparable in a way that exposes someone?
        stricter: Picks the stricter of two values, for a key that a flag may tighten and never loosen.
        quotes_source: Can it hold a value from the source? The report leaves such keys out.
    """

    roles: tuple[str, ...] = EVERY_ROLE
    fixed_in_series: bool = False
    stricter: Callable[[Any, Any], Any] | None = None
    quotes_source: bool = False


@cache
def traits_of(model: type[Struct]) -> dict[str, Traits]:
    """The traits of each key of `Policy` or `ColumnPolicy`, by its name in TOML."""
    hints = get_type_hints(model, include_extras=True)
    found = {}
    for field in fields(model):
        declared = [each for each in getattr(hints[field.name], "__metadata__", ()) if isinstance(each, Traits)]
        if not declared:
            raise TypeError(f"{model.__name__}.{field.name} must declare its Traits.")
        found[field.encode_name] = declared[0]
    return found
