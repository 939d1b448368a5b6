"""Cut the embedded sample from the full MNIST and Fashion-MNIST.

python scripts/cut_image_sample.py MNIST_FOLDER FASHION_FOLDER doaiq_stats/datasets/samples
"""

import argparse
import lzma
from io import BytesIO
from pathlib import Path

import numpy as np

from doaiq_stats.datasets.images import (
    IMAGE_SETS,
    N_CLASSES,
    SAMPLE_TEST_PER_CLASS,
    SAMPLE_TRAIN_PER_CLASS,
    ImageData,
    Images,
    LabelledImages,
    load_images,
)

# A pixel is best predicted by the one before it (lc), and not at all by its alignment (lp, pb).
FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "lc": 4, "lp": 0, "pb": 0}]


def first_of_each_class(data: LabelledImages, count: int) -> Images:
    return np.stack([data.images[data.labels == label][:count] for label in range(N_CLASSES)])


def pack(full: ImageData) -> bytes:
    train = first_of_each_class(full.train, SAMPLE_TRAIN_PER_CLASS)
    test = first_of_each_class(full.test, SAMPLE_TEST_PER_CLASS)
    # Clothes vary less down a column than along a row, so columns compress better.
    by_column = np.concatenate([train, test], axis=1).swapaxes(2, 3)
    buffer = BytesIO()
    np.save(buffer, np.ascontiguousarray(by_column))
    return lzma.compress(buffer.getvalue(), filters=FILTERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in IMAGE_SETS:
        parser.add_argument(name, type=Path, help="folder with the four IDX files")
    parser.add_argument("out", type=Path, help="folder to write the sample to")
    folders = vars(parser.parse_args())
    for name in IMAGE_SETS:
        path = folders["out"] / f"{name}.npy.xz"
        size = path.write_bytes(pack(load_images(name, folder=folders[name])))
        print(f"{path}: {size:,} bytes")


if __name__ == "__main__":
    main()
