"""IDX, the file format in which MNIST and Fashion-MNIST are published."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from doaiq_stats._core.errors import InputError

_UNSIGNED_BYTES = 0x08


def read_idx(folder: Path, name: str, *, dimensions: int) -> NDArray[np.uint8]:
    """The read-only array of bytes in the file `name` or `name`.gz of a folder."""
    path = folder / name
    if not path.is_file():
        path = folder / f"{name}.gz"
    if not path.is_file():
        raise InputError(
            f"There is no file {name} or {name}.gz in {folder}. "
            "Name the folder that holds the data set's four IDX files."
        )
    try:
        content = path.read_bytes()
        return _parse(gzip.decompress(content) if path.suffix == ".gz" else content, dimensions)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Replace it with a fresh copy.") from error


def _parse(content: bytes, dimensions: int) -> NDArray[np.uint8]:
    header = struct.Struct(f">HBB{dimensions}I")
    zero, kind, found, *shape = header.unpack_from(content)
    if (zero, kind, found) != (0, _UNSIGNED_BYTES, dimensions):
        raise ValueError(f"its header is not that of a {dimensions}-dimensional IDX array of bytes")
    values = np.frombuffer(content, np.uint8, offset=header.size)
    if values.size != math.prod(shape):
        raise ValueError(f"it promises {math.prod(shape):,} values and holds {values.size:,}")
    return values.reshape(shape)
