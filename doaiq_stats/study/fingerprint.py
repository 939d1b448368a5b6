"""Tell whether a response is still the one that produced a study's results.

The fingerprint covers the response's compiled code and, by name, the user's own functions,
classes, constants and data that it refers to. It cannot see inside files or installed libraries.
"""

import functools
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_DEEPEST = 30


def fingerprint(response: Any) -> dict[str, str]:
    """A short digest of the response, and of each name that it depends on."""
    parts = _Parts()
    parts.add("the response", response)
    return parts.digests


def changed_parts(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """The names whose digests differ between two fingerprints."""
    return [name for name in old | new if old.get(name) != new.get(name)]


class _Parts:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._open: list[int] = []
        self._functions: set[FunctionType] = set()

    def add(self, name: str, value: Any) -> None:
        text = self._describe(value) + self.digests.get(name, "")  # two modules may share a name
        self.digests[name] = hashlib.sha256(ascii(text).encode()).hexdigest()[:16]

    def _describe(self, value: Any) -> str:
        if value is None or isinstance(
            value, str | int | float | complex | PurePath | Enum | range
        ):
            return repr(value)
        if id(value) in self._open or len(self._open) > _DEEPEST:
            return "..."
        self._open.append(id(value))
        text = f"{type(value).__name__}({','.join(self._contents(value))})"
        self._open.pop()
        return text

    def _contents(self, value: Any) -> Iterator[str]:
        if isinstance(value, Mapping):
            yield from map(self._describe, value.items())
        elif isinstance(value, list | tuple):
            yield from map(self._describe, value)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self._describe, value))
        elif isinstance(value, CodeType):
            yield self._describe((value.co_code, value.co_names, value.co_consts))
        elif isinstance(value, FunctionType) and is_users(value):
            yield self._function(value)
        elif isinstance(value, MethodType):
            yield self._describe((value.__func__, value.__self__))
        elif isinstance(value, functools.partial):
            yield self._describe((value.func, value.args, value.keywords))
        elif isinstance(value, type) and is_users(value):
            members = {k: v for k, v in vars(value).items() if callable(v) or k[0] != "_"}
            yield self._describe((members, value.__bases__))
        elif isinstance(value, type | FunctionType | ModuleType):
            yield value.__name__
        elif isinstance(value, bytes):
            yield hashlib.sha256(value).hexdigest()
        elif isinstance(value, pd.DataFrame):
            yield self._describe(dict(value.items()))
        elif hasattr(type(value), "__array__"):
            with suppress(TypeError, RuntimeError):  # a tensor on a GPU, or one with gradients
                array = np.asarray(value)
                yield self._describe(array.tolist() if array.dtype.hasobject else array.tobytes())
        else:
            # Underscores mark caches and, in scikit-learn, what a fit has learned.
            state = getattr(value, "__dict__", {})
            public = {k: v for k, v in state.items() if "_" not in (k[:1], k[-1:])}
            yield self._describe((type(value), public, state.get("__wrapped__")))

    def _function(self, function: FunctionType) -> str:
        code = function.__code__
        if function not in self._functions:
            self._functions.add(function)
            names = sorted(_names_in(code))
            outside = {
                name: function.__globals__[name] for name in names if name in function.__globals__
            }
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                with suppress(ValueError):  # not assigned yet
                    outside[name] = cell.cell_contents
            for name, value in list(outside.items()):
                if isinstance(value, ModuleType) and is_users(value):
                    outside |= {f"{name}.{k}": v for k, v in vars(value).items() if k in names}
            for name, value in outside.items():
                if value is not function and not name.startswith("__"):
                    self.add(name, value)
        # A docstring is not behaviour.
        constants = [None if item is function.__doc__ else item for item in code.co_consts]
        defaults = (function.__defaults__, function.__kwdefaults__)
        return self._describe((code.co_code, code.co_names, constants, defaults))


def _names_in(code: CodeType) -> set[str]:
    nested = [_names_in(item) for item in code.co_consts if isinstance(item, CodeType)]
    return set(code.co_names).union(*nested)


def is_users(value: Any) -> bool:
    """Whether a function, class or module is the user's own, and not installed."""
    module = inspect.getmodule(value)
    if module is None or module.__name__ == "__main__":
        return True
    package = module.__name__.partition(".")[0]
    if package in sys.stdlib_module_names or package == "doaiq_stats":
        return False
    return not (getattr(module, "__file__", None) or "").startswith(_INSTALLED)
