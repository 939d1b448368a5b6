"""The published network on 24,000 balanced MNIST images, beside the figures of Lian et al.

python benchmarks/published.py MNIST_DIR [epoch | schedule | variants] [--help]

A run takes about 20 s an epoch on one core.
"""

import argparse
import tempfile

from harness import show

import doaiq_stats as dq
from doaiq_stats.responses import MislabelDetector, MislabelResponse

RATIOS = {"weight_ratio": [1 / 250, 250]}
RATES = {"mislabel_rate": [0.1, 0.3, 0.5]}


def accuracy(title, epochs, variants, *, folder, device, jobs, replicates):
    detectors = {
        f"{counted_on}, {threshold}": MislabelDetector(
            network="published", counted_on=counted_on, threshold=threshold, epochs=epochs
        )
        for counted_on, threshold in variants
    }
    response = MislabelResponse(
        total=24_000, detector=detectors, cnn_epochs=1, mnist_folder=folder, device=device
    )
    space = dq.Space(
        dq.Categorical("detector", list(detectors)),
        dq.Continuous("weight_ratio", 1 / 250, 250, log=True),
        dq.Continuous("mislabel_rate", 0.1, 0.5),
        dq.Categorical("dataset", ["mnist"]),
    )
    design = dq.cross_array({"detector": list(detectors)}, RATIOS, RATES, {"dataset": ["mnist"]})
    with tempfile.TemporaryDirectory() as scratch:
        study = dq.Study(
            scratch, space, design, response,
            replicates=replicates, paired="detector", random_state=1,
        )  # fmt: skip
        runs, seconds = study.run(jobs=jobs), study.log().seconds.sum()
        print(*study.notes(), f"{seconds / len(runs):.1f} s a run in each of {jobs} jobs.")
    table = runs.pivot_table(
        "detection_accuracy", ["detector", *RATIOS], *RATES, margins=True, observed=True
    )
    show(title, table.iloc[:-1].reset_index().to_dict("records"))


if __name__ == "__main__":
    paper = [("samples", "rate")]
    others = [
        ("reconstructions", "rate"),
        ("means", "rate"),
        ("samples", "otsu"),
        ("means", "auto"),
    ]
    parts = {
        "epoch": ("One epoch", 1, paper),
        "schedule": ("The published schedule", 10, paper),
        "variants": ("Other counts and thresholds, one epoch", 1, others),
    }
    parser = argparse.ArgumentParser()
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--replicates", type=int, default=1)
    options = vars(parser.parse_args())
    for part in options.pop("parts"):
        accuracy(*parts[part], **options)
