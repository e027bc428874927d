"""A disk cache of machine code that cannot go stale.

numba's own cache notices a change to a kernel's file, but not to a kernel in another file that was compiled into it.
Here each kernel is filed under a digest of everything that goes into its code, so an edit simply misses the cache.
"""

import os
from collections.abc import Iterator
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.dispatcher import Dispatcher


class KernelCache(NullCache):
    """Opens on first use, since the functions that a kernel calls may be defined after it."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._files.load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._files.save_overload(signature, compiled)

    @cached_property
    def _files(self) -> Any:
        directory = cache_directory()
        if directory is None:
            return NullCache()
        locator = _Locator(directory / digest(self._kernel))

        class Entries(CompileResultCacheImpl):
            _locator_classes = (locator,)

        class Files(FunctionCache):
            _impl_class = Entries

        return Files(self._kernel.py_func)


class _Locator:
    """What numba asks of a cache's location. The digest in the path already says which source it is for."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def from_function(self, function: Any, file: str) -> "_Locator":
        return self

    def ensure_cache_path(self) -> None:
        self._path.mkdir(exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._path)

    def get_source_stamp(self) -> str:
        return ""

    def get_disambiguator(self) -> str:
        return ""


@cache
def cache_directory() -> Path | None:
    """The first of the usual places that can be written. With none, every run compiles what it needs."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's version raises)
    for parent in (numba.config.CACHE_DIR, Path(__file__).with_name("__pycache__"), home):
        if not parent or str(parent).startswith("~"):
            continue
        directory = Path(parent) / "pg-anon-kernels"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=directory).close()
        except OSError:
            continue
        return directory
    return None


def digest(kernel: Dispatcher) -> str:
    """Of a kernel's code, and of every function, constant and tuple type that it reaches."""
    parts = [numba.__version__, np.__version__, *_describe(kernel, set())]
    return sha256("\n".join(parts).encode()).hexdigest()[:24]


def _describe(item: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(item, Dispatcher):
        yield f"{item.py_func.__module__}.{item.py_func.__qualname__}"
        if id(item) not in seen:
            seen.add(id(item))
            yield from _describe_kernel(item, seen)
    elif isinstance(item, type):
        yield f"{item.__module__}.{item.__qualname__}"
        # Machine code finds a tuple's fields by their position, and holds an enum's members as their values.
        yield repr([getattr(item, "_fields", None), getattr(item, "__members__", None)])
        if issubclass(item, tuple):
            for field_type in getattr(item, "__annotations__", {}).values():
                yield from _describe(field_type, seen)
    elif isinstance(item, np.ndarray):
        yield f"{item.dtype} {item.tolist()}"
    elif isinstance(item, int | float | str | tuple | np.generic):
        yield repr(item)


def _describe_kernel(kernel: Dispatcher, seen: set[int]) -> Iterator[str]:
    function = kernel.py_func
    yield repr([sorted(kernel.targetoptions.items()), function.__defaults__])
    for annotation in function.__annotations__.values():
        yield from _describe(annotation, seen)
    for code in _code_objects(function.__code__):
        yield repr([code.co_code, code.co_names, [each for each in code.co_consts if not isinstance(each, CodeType)]])
        for name in code.co_names:
            item = function.__globals__.get(name)
            if isinstance(item, ModuleType) and item.__name__.startswith("pg_anon."):
                for attribute in code.co_names:
                    yield from _describe(getattr(item, attribute, None), seen)
            else:
                yield from _describe(item, seen)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    """A function's own code, and that of the comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)
