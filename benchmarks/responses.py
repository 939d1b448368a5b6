"""The quick detector and CNN: time by stage, quality over seeds, and the effect of each factor.

python benchmarks/responses.py [speed] [quality] [factors]
"""

import sys

import numpy as np
import pandas as pd
import torch
from harness import cold_start, measure, show
from torch.utils.data import DataLoader, TensorDataset

from doaiq_stats.datasets import IMAGE_SETS, LabelledImages, load_images
from doaiq_stats.responses import (
    MislabelResponse,
    cnn_accuracy,
    detect_mislabels,
    draw_by_shares,
    flip_labels,
)
from doaiq_stats.responses.defaults import ALPHA, CNN_EPOCHS, WEIGHT_RATIO
from doaiq_stats.responses.networks import CNN
from doaiq_stats.responses.training import Schedule, one_thread

SETTINGS = {"weight_ratio": WEIGHT_RATIO, "alpha": ALPHA, "mislabel_rate": 0.3, "dataset": "mnist"}
BALANCED = [0.1] * 10


def plain_cnn_accuracy(training, test):
    """The same network and schedule, trained as PyTorch's tutorials do."""

    def pixels(images):
        return torch.tensor(images[:, None] / 255, dtype=torch.float32)

    schedule = Schedule.for_size(len(training.images), epochs=CNN_EPOCHS, peak_rate=CNN.peak_rate)
    torch.manual_seed(1)
    network = CNN(10).to_empty(device="cpu")
    for layer in network.modules():
        if hasattr(layer, "reset_parameters"):
            layer.reset_parameters()
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99))
    data = TensorDataset(pixels(training.images), torch.tensor(training.labels))
    loader = DataLoader(data, schedule.batch_size, shuffle=True)
    batches = (batch for _ in range(CNN_EPOCHS) for batch in loader)
    with one_thread():
        for step, (images, labels) in zip(range(schedule.steps), batches, strict=False):
            optimiser.param_groups[0]["lr"] = schedule.rate(step)
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(images), labels).backward()
            optimiser.step()
        with torch.no_grad():
            return np.mean(network(pixels(test.images)).argmax(1).numpy() == test.labels)


def speed():
    pool, test = load_images("mnist")
    images, labels = clean = draw_by_shares(pool, BALANCED, 2000, random_state=1)
    noisy = flip_labels(labels, 0.3, random_state=2)
    flagged = detect_mislabels(images, noisy, random_state=3).flagged
    kept = LabelledImages(images, noisy).take(~flagged)
    tenfold = np.tile(images, (10, 1, 1)), np.tile(noisy, 10)
    stages = {
        "load both samples": lambda: [load_images(name) for name in IMAGE_SETS],
        "draw and flip": lambda: flip_labels(draw_by_shares(pool, BALANCED, 2000).labels, 0.3),
        "detect": lambda: detect_mislabels(images, noisy),
        "CNN on the kept images": lambda: cnn_accuracy(kept, test, random_state=1),
        "whole run": lambda: MislabelResponse()(SETTINGS, 1),
        "detect, 20,000 images": lambda: detect_mislabels(*tenfold),
        "CNN on clean labels": lambda: cnn_accuracy(clean, test, random_state=1),
        "the same in plain PyTorch": lambda: plain_cnn_accuracy(clean, test),
    }
    rows = []
    for stage, work in stages.items():
        seconds, peak_mb, value = measure(work)
        accuracy = value if isinstance(value, float) else np.nan
        rows.append({"stage": stage, "seconds": seconds, "peak_mb": peak_mb, "accuracy": accuracy})
    show("2,000 MNIST images, one thread", rows)
    first_run = f"import doaiq_stats.responses as r; r.MislabelResponse()({SETTINGS}, 1)"
    starts = {"import torch": "import torch", "first run": first_run}
    show("A new process", [{"work": k, "seconds": cold_start(code)} for k, code in starts.items()])


def quality(seeds=range(1000, 1030)):
    rows = []
    for name in IMAGE_SETS:
        pool, test = load_images(name)
        runs = pd.DataFrame(MislabelResponse()(SETTINGS | {"dataset": name}, s) for s in seeds)
        for run, seed in enumerate(seeds):
            rng = np.random.default_rng(seed)
            clean = draw_by_shares(pool, BALANCED, 2000, random_state=rng)
            runs.loc[run, "clean: CNN accuracy"] = cnn_accuracy(clean, test, random_state=rng)
            flagged = detect_mislabels(*clean, random_state=rng).flagged
            runs.loc[run, "clean: share flagged"] = flagged.mean()
        for figure, values in runs.items():
            rows.append({"dataset": name, "figure": figure, **values.agg(["mean", "min", "max"])})
    show(f"2,000 balanced images, 30% noise or clean, {len(seeds)} seeds", rows)


def factors(seeds=range(2000, 2003)):
    changes = [
        {},
        *({"weight_ratio": ratio} for ratio in (0.002, 500)),
        *({"alpha": alpha} for alpha in (1, 3)),
        *({"mislabel_rate": rate} for rate in (0.1, 0.5)),
        {"share0": 0.35, "share1": 0.35},
    ]
    rows = []
    for change in changes:
        row = {"change": change}
        for threshold in ("decoy", "otsu"):
            response = MislabelResponse(threshold=threshold)
            runs = pd.DataFrame(
                response(SETTINGS | {"dataset": name} | change, seed)
                for name in IMAGE_SETS
                for seed in seeds
            )
            row[f"detection, {threshold}"] = runs["detection_accuracy"].mean()
            row[f"prediction, {threshold}"] = runs["prediction_accuracy"].mean()
        rows.append(row)
    show(f"Accuracy, mean of both data sets and {len(seeds)} seeds", rows)


if __name__ == "__main__":
    parts = {"speed": speed, "quality": quality, "factors": factors}
    for part in sys.argv[1:] or parts:
        parts[part]()
