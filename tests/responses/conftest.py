import struct

import pytest

from doaiq_stats.datasets import IMAGE_SETS, load_images


@pytest.fixture(scope="session")
def samples():
    return {name: load_images(name) for name in IMAGE_SETS}


@pytest.fixture(scope="session")
def few(samples):
    """200 digits, 20 of each."""
    return samples["mnist"].train.take(slice(None, None, 35))


@pytest.fixture
def write_idx():
    def write(folder, train, test):
        folder.mkdir(parents=True, exist_ok=True)
        for prefix, (images, labels) in {"train": train, "t10k": test}.items():
            for kind, array in {"images": images, "labels": labels.astype("uint8")}.items():
                header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
                path = folder / f"{prefix}-{kind}-idx{array.ndim}-ubyte"
                path.write_bytes(header + array.tobytes())

    return write
