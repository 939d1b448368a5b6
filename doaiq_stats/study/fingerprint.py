"""Tell whether a response is still the one that produced a study's results.

The fingerprint covers the response's compiled code and, by name, the user's own functions,
classes, constants and data that it refers to. It cannot see inside files or installed libraries.
"""

import dis
import functools
import hashlib
import re
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from importlib.util import find_spec
from inspect import getmodule, isfunction
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_DEEPEST = 60
_FITTING = re.compile(r"fit(_.*)?|clone|cross_val.*")
_STREAMS = (Iterator, np.random.Generator, np.random.RandomState)  # merely using one changes it
_TIMINGS = ("refit_time_", "cv_results_")  # of a scikit-learn search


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
        self._refits = False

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
        elif isinstance(value, list | tuple | deque):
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
        elif isinstance(value, property):
            yield self._describe(value.fget)
        elif isinstance(value, type) and is_users(value):
            members = {
                name: member
                for name, member in vars(value).items()
                if (callable(member) or not name.startswith("__")) and not _is_cache(name, member)
            }
            yield self._describe((members, value.__bases__))
        elif isinstance(value, type | FunctionType | ModuleType | np.ufunc):
            yield value.__name__
        elif isinstance(value, bytes):
            yield hashlib.sha256(value).hexdigest()
        elif isinstance(value, pd.DataFrame):
            yield self._describe(dict(value.items()))
        elif hasattr(type(value), "__array__"):
            with suppress(TypeError, RuntimeError):  # a tensor of a type that NumPy lacks
                array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
                yield self._describe((array.shape, _items(array)))
        elif not isinstance(value, _STREAMS) or is_users(type(value)):
            yield self._describe(type(value))
            yield self._describe(self._state(value))

    def _state(self, value: Any) -> Any:
        """What decides how an object behaves."""
        kind, state = type(value), getattr(value, "__dict__", {})
        if isinstance(value, staticmethod | classmethod) or "__wrapped__" in state:
            return value.__wrapped__, state if is_users(kind) else None
        if not hasattr(value, "__dict__"):  # slots, or a type written in C
            with suppress(TypeError, ValueError, RuntimeError):
                recipe = value.__reduce_ex__(2)
                return recipe[1:3] if isinstance(recipe, tuple) else recipe
        learns = hasattr(kind, "fit") and hasattr(kind, "get_params")
        if learns and self._refits:  # what an earlier fit learned is about to be replaced
            return {name: item for name, item in state.items() if "_" not in (name[0], name[-1])}
        ours = kind.__module__.startswith("doaiq_stats.")
        private_too = is_users(kind) or (not ours and (learns or hasattr(kind, "state_dict")))
        call = getattr(kind.__call__, "__code__", None)
        assigned = _names(call, "STORE_ATTR") if call and is_users(kind) else []
        return {
            name: item
            for name, item in state.items()
            if (private_too or name[0] != "_")
            and name not in (*_TIMINGS, *assigned)
            and not _is_cache(name, item)
            and not isinstance(getattr(kind, name, None), functools.cached_property)
        }

    def _function(self, function: FunctionType) -> str:
        code = function.__code__
        if function not in self._functions:
            self._functions.add(function)
            called = _names(code, "LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL", "IMPORT_FROM")
            self._refits |= any(map(_FITTING.fullmatch, called))
            # Functions come first, since any of them may refit a model.
            outside = sorted(_outside(function).items(), key=lambda item: not isfunction(item[1]))
            for name, value in outside:
                if value is not function and name[:2] != "__" and not _is_cache(name, value):
                    self.add(name, value)
        # A docstring is not behaviour.
        constants = [None if item is function.__doc__ else item for item in code.co_consts]
        defaults = (function.__defaults__, function.__kwdefaults__)
        return self._describe((code.co_code, code.co_names, constants, defaults))


def _outside(function: FunctionType) -> dict[str, Any]:
    """The values that a function takes from its module, its closure and the user's modules."""
    code, scope = function.__code__, function.__globals__
    read = _names(code, "LOAD_GLOBAL", "LOAD_NAME")
    found = {name: scope[name] for name in read if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    for name, value in list(found.items()):
        if isinstance(value, ModuleType) and is_users(value):
            used = _names(code, "LOAD_ATTR", "LOAD_METHOD")
            found |= {f"{name}.{key}": item for key, item in vars(value).items() if key in used}
    for name in _names(code, "IMPORT_NAME"):
        with suppress(ImportError, ValueError, SyntaxError, AttributeError):
            if _is_own_file(name, find_spec(name.partition(".")[0]).origin):  # type: ignore[union-attr]
                found[name] = find_spec(name).loader.get_code(name)  # type: ignore[union-attr]
    # What the function itself assigns is a counter, or is loaded on first use.
    assigned = _names(code, "STORE_GLOBAL") + _names(code, "STORE_DEREF", nested=False)
    return {name: value for name, value in found.items() if name not in assigned}


def _names(code: CodeType, *operations: str, nested: bool = True) -> list[str]:
    """The names on which code does these operations."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = [item for item in code.co_consts if nested and isinstance(item, CodeType)]
    return sorted(names.union(*[_names(item, *operations) for item in inner]))


def _items(array: np.ndarray) -> Any:
    """An array's values: the bytes of records include padding, and of objects are addresses."""
    if array.dtype.names:
        return [array[field] for field in array.dtype.names]
    return array.tolist() if array.dtype.hasobject else array.tobytes()


def _is_cache(name: str, value: Any) -> bool:
    return isinstance(value, dict) and "cache" in name.lower()


def is_users(value: Any) -> bool:
    """Whether a function, class or module is the user's own, and not installed."""
    module = getmodule(value)
    if module is None or module.__name__ == "__main__":
        return True
    return _is_own_file(module.__name__, getattr(module, "__file__", None))


def _is_own_file(module: str, file: str | None) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package == "doaiq_stats":
        return False
    return not (file or "").startswith(_INSTALLED)
