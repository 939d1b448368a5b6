import gzip
import hashlib
import lzma
import runpy
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from doaiq_stats import InputError
from doaiq_stats.datasets import IMAGE_SETS, load_images

SCRIPT = Path(__file__).parents[2] / "scripts" / "cut_image_sample.py"
SAMPLES = files("doaiq_stats.datasets") / "samples"

# SHA-256 of the chosen images' bytes, read straight from the official IDX files.
OFFICIAL = {
    "mnist": "faeafd7ba20f76dccd2107feb770113a3e57a742c976a1c9e52ffdbfba216dd3",
    "fashion": "87cd8b19044b5cb59c0aa3f003c3830b447ab4a7d0fcf69683e8fae05903e5b5",
}


@pytest.fixture
def folder(tmp_path):
    """Two training images of 1 x 3 pixels and one test image, byte by byte."""
    contents = {
        "train-images-idx3-ubyte": "00000803 00000002 00000001 00000003 0001ff 030405",
        "train-labels-idx1-ubyte": "00000801 00000002 07 02",
        "t10k-images-idx3-ubyte": "00000803 00000001 00000001 00000003 090909",
        "t10k-labels-idx1-ubyte": "00000801 00000001 04",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(bytes.fromhex(content))
    return tmp_path


def zipped(path):
    target = path.with_name(path.name + ".gz")
    target.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return target


@pytest.mark.parametrize("name", IMAGE_SETS)
def test_sample_is_balanced_official_and_disjoint(name):
    train, test = load_images(name)
    assert train.labels.tolist() == np.arange(10).repeat(700).tolist()
    assert test.labels.tolist() == np.arange(10).repeat(100).tolist()
    assert (train.images.shape, train.images.dtype) == ((7000, 28, 28), np.uint8)
    digest = hashlib.sha256(train.images.tobytes() + test.images.tobytes()).hexdigest()
    assert digest == OFFICIAL[name]
    assert len({image.tobytes() for image in [*train.images, *test.images]}) == 8000


def test_sample_fits_in_four_megabytes_with_its_credits():
    assert sum(len(file.read_bytes()) for file in SAMPLES.iterdir()) <= 4_000_000
    assert "CC BY-SA 3.0" in (SAMPLES / "README.md").read_text()
    assert "Zalando" in (SAMPLES / "LICENSE-fashion").read_text()


def test_script_packs_the_sample_back_into_its_file():
    pack = runpy.run_path(str(SCRIPT))["pack"]
    packed = pack(load_images("mnist"))
    assert lzma.decompress(packed) == lzma.decompress((SAMPLES / "mnist.npy.xz").read_bytes())


def test_loading_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; import doaiq_stats.datasets as d; "
    subprocess.run([sys.executable, "-c", code + "d.load_images('mnist')"], check=True)


@pytest.mark.parametrize("compressed", [False, True])
def test_reads_idx_files(folder, compressed):
    if compressed:
        for path in list(folder.iterdir()):
            zipped(path)
    train, test = load_images("mnist", folder=str(folder))
    assert train.images.tolist() == [[[0, 1, 255]], [[3, 4, 5]]]
    assert (train.labels.tolist(), test.labels.tolist()) == ([7, 2], [4])
    assert train.images.flags.writeable


def test_missing_file_is_named(folder):
    (folder / "t10k-labels-idx1-ubyte").unlink()
    with pytest.raises(InputError, match="no file t10k-labels-idx1-ubyte or"):
        load_images("mnist", folder=folder)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content + b"more",
        lambda content: content[:10] + b"\xff" * 4 + content[14:],
        lambda content: b"<html>Not found</html>",
    ],
)
def test_damaged_file_is_named(folder, damage, compressed):
    path = folder / "train-images-idx3-ubyte"
    path = zipped(path) if compressed else path
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"train-images-idx3-ubyte(\.gz)? is damaged.*fresh copy"):
        load_images("mnist", folder=folder)


def test_files_of_different_sets_are_refused(folder):
    (folder / "t10k-labels-idx1-ubyte").write_bytes(bytes.fromhex("00000801 00000002 01 02"))
    with pytest.raises(InputError, match=r"1 images but .* 2 labels"):
        load_images("mnist", folder=folder)


def test_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="'mnist', 'fashion'; got 'cifar'"):
        load_images("cifar")
