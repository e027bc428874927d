"""Policy files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.validation import parse_policy

PolicyLike = Policy | Mapping[str, Any] | str | Path


def as_policy(policy: PolicyLike) -> Policy:
    """Validate a `Policy`, a mapping with the keys of the TOML form, or the path of a TOML file."""
    if isinstance(policy, str | Path):
        return read_policy(Path(policy))
    return parse_policy(policy.to_dict() if isinstance(policy, Policy) else policy)


def read_policy(path: Path) -> Policy:
    try:
        return parse_policy(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}.", 'Text needs straight quotes, as in role = "quasi".'
        ) from None


def policy_toml(policy: Policy) -> str:
    """The form that `read_policy` reads, with one line for each column."""
    import tomli_w

    def scalar(value: Any) -> str:
        return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")

    def key(name: str) -> str:
        return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")

    def inline(value: Any) -> str:
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key(name)} = {inline(item)}" for name, item in value.items()) + " }"
        return "[" + ", ".join(map(scalar, value)) + "]" if isinstance(value, list) else scalar(value)

    settings = policy.to_dict()
    columns = {key(name): column for name, column in settings.pop("columns").items()}
    sections = {f"audiences.{key(name)}": each for name, each in settings.pop("audiences", {}).items()}
    sections |= {name: settings.pop(name) for name in ("population", "review") if name in settings}
    width = max(map(len, columns))
    lines = [f"{name} = {inline(value)}" for name, value in settings.items()]
    lines += ["", "[columns]", *(f"{name:{width}} = {inline(column)}" for name, column in columns.items())]
    for title, section in sections.items():
        lines += ["", f"[{title}]", *(f"{key(name)} = {inline(value)}" for name, value in section.items())]
    return "\n".join(lines) + "\n"
