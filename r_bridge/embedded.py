"""The child process's side, and the only code that imports rpy2.

It must import no compiled library, not even NumPy: whichever loads first would impose its own
BLAS, OpenMP and C++ runtime on R.
"""

from functools import cache
from pathlib import Path
from typing import Any

Packet = bytes | list["Packet"]


@cache
def _server() -> Any:
    from rpy2 import rinterface
    from rpy2.rinterface_lib import embedded

    # A saved workspace or a profile's options could change R's answers.
    options: Any = ("rpy2", "--quiet", "--no-save", "--no-restore", "--no-init-file")
    embedded.set_initoptions(options)
    rinterface.initr(interactive=False)
    source = Path(__file__).with_suffix(".R").read_text(encoding="utf-8")
    return rinterface.evalr(source, envir=rinterface.baseenv["new.env"](parent=rinterface.baseenv))


def start() -> None:
    _server()


def serve(request: Packet) -> Packet:
    """Hand a request to `serve` in embedded.R."""
    from rpy2.rinterface import ByteSexpVector, ListSexpVector
    from rpy2.rinterface_lib.openrlib import ffi, rlib

    def to_r(packet: Packet) -> Any:
        if isinstance(packet, list):
            return ListSexpVector([to_r(part) for part in packet])
        return ByteSexpVector.from_memoryview(memoryview(packet))

    def from_r(value: Any) -> Packet:
        if isinstance(value, ListSexpVector):
            return [from_r(part) for part in value]
        # bytes(value) would fetch them one at a time.
        return bytes(ffi.buffer(rlib.RAW(value.__sexp__._cdata), len(value)))

    return from_r(_server()(to_r(request)))
