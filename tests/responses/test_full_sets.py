import numpy as np
import pytest
from torchvision import datasets, transforms

from doaiq_stats import InputError
from doaiq_stats.responses import from_torchvision, load_torchvision


@pytest.mark.parametrize(("name", "kind"), [("mnist", "MNIST"), ("fashion", "FashionMNIST")])
def test_equals_what_torchvision_reads(tmp_path, write_idx, few, name, kind):
    write_idx(tmp_path / kind / "raw", few, few.take(few.labels > 6))
    for ours, train in zip(load_torchvision(name, tmp_path), [True, False], strict=True):
        theirs = getattr(datasets, kind)(tmp_path, train=train)
        assert (ours.images == theirs.data.numpy()).all()
        assert ours.labels.tolist() == theirs.targets.tolist()


def test_fetches_only_when_asked(tmp_path, write_idx, few, monkeypatch):
    def lay_out(dataset):
        write_idx(tmp_path / dataset.raw_folder, few, few)

    monkeypatch.setattr(datasets.MNIST, "download", lay_out)
    with pytest.raises(InputError, match="download=True"):
        load_torchvision("fashion", tmp_path)
    assert len(load_torchvision("fashion", tmp_path, download=True).train.images) == 200


@pytest.mark.parametrize("transform", [None, transforms.ToTensor(), transforms.PILToTensor()])
def test_any_data_set_gives_its_bytes(tmp_path, write_idx, few, transform):
    write_idx(tmp_path / "MNIST" / "raw", few, few)
    images, labels = from_torchvision(datasets.MNIST(tmp_path, transform=transform))
    assert (images == few.images).all()
    assert (labels == few.labels).all()
    plain, changed = (datasets.FakeData(3, (3, 8, 6), transform=each) for each in (None, transform))
    assert (from_torchvision(changed).images == [np.asarray(plain[k][0]) for k in range(3)]).all()


def test_normalised_or_unequal_images_are_refused(few):
    normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.2)])
    with pytest.raises(InputError, match="Leave Normalize out"):
        from_torchvision(datasets.FakeData(2, (3, 8, 8), transform=normalise))
    with pytest.raises(InputError, match="Image 1 has shape"):
        from_torchvision([(few.images[0], 0), (few.images[1, 1:], 1)])
