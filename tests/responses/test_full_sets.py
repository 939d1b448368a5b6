import pytest
from torchvision import datasets

from doaiq_stats import InputError
from doaiq_stats.responses import load_torchvision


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
