"""The full MNIST and Fashion-MNIST, through torchvision."""

from os import PathLike
from pathlib import Path

from doaiq_stats._core.checks import one_of
from doaiq_stats._core.errors import InputError, require_extra
from doaiq_stats.datasets.images import IMAGE_SETS, ImageData, load_images


def load_torchvision(name: str, root: str | PathLike[str], *, download: bool = False) -> ImageData:
    """Load the full "mnist" or "fashion" from torchvision's data folder `root`.

    With `download=True`, torchvision first fetches the files that are not there yet.
    """
    one_of(name, "dataset", IMAGE_SETS)
    folder_name = {"mnist": "MNIST", "fashion": "FashionMNIST"}[name]
    root = Path(root).expanduser()
    folder = root / folder_name / "raw"
    if download:
        require_extra("torchvision", extra="torch", feature="Downloading a data set")
        from torchvision import datasets  # takes seconds to import

        getattr(datasets, folder_name)(root, download=True)
    elif not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Pass download=True to fetch the data set.")
    return load_images(name, folder=folder)
