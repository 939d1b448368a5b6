"""Measure how good an AI algorithm is, and how sure you can be.

Names load on first use, so importing the package is instant and needs neither torch nor R.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from doaiq_stats._core.errors import DoaiqError as DoaiqError
    from doaiq_stats._core.errors import InputError as InputError

_NAMES_BY_MODULE = {
    "_core.errors": ["DoaiqError", "InputError"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
