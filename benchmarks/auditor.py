"""LabelAuditor beside cleanlab, on the same imbalanced data; and what cleaning is worth.

python benchmarks/auditor.py MNIST_DIR FASHION_DIR [errors | clean | speed | sizes | cleaning]
"""

import argparse
import time

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from harness import cold_start, measure, show
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import doaiq_stats as dq
from doaiq_stats.datasets import load_images
from doaiq_stats.responses import (
    CleanlabDetector,
    LabelAuditor,
    cnn_accuracy,
    detection_metrics,
    draw_by_shares,
    flip_labels,
)

SEED = 2027  # LabelAuditor was tuned on other shares, rates and seeds
FILTERS = [
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
]
DETECTORS = {
    "LabelAuditor": LabelAuditor(random_state=SEED),
    "cleanlab, small CNN": CleanlabDetector(size="small", random_state=SEED),
    "cleanlab, large CNN": CleanlabDetector(size="large", random_state=SEED),
}


def full(folder):
    return load_images("mnist", folder=folder)


def spoiled(folder, shares, n, rate, noise="uniform", seed=SEED):
    images, labels = draw_by_shares(full(folder).train, shares, n, random_state=seed)
    return images, flip_labels(labels, rate, noise=noise, random_state=seed + 1), labels


def contest(dataset, folder, shares, rate, noise, seed):
    images, noisy, labels = spoiled(folder, shares, 20_000, rate, noise, seed)
    rows = []
    for name, detector in DETECTORS.items():
        with threadpool_limits(1):
            start = time.process_time()
            flags = {"": detector.fit(images, noisy).flagged_}
            seconds = time.process_time() - start
        if isinstance(detector, CleanlabDetector):
            given = pd.factorize(noisy)[0], detector.probabilities_
            flags = {by: find_label_issues(*given, filter_by=by, n_jobs=1) for by in FILTERS}
        for by, flagged in flags.items():
            f1 = detection_metrics(noisy != labels, flagged, detector.scores_)["f1"]
            case = {"dataset": dataset, "noise": noise, "detector": name, "seed": seed}
            rows.append(case | {"filter": by, "f1": f1, "seconds": seconds})
    return rows


def errors(folders, options):
    settings, jobs = options.settings, options.jobs
    space = dq.Space(
        dq.Mixture("share", 10, lower=0.01, upper=0.27), dq.Continuous("rate", 0.1, 0.5)
    )
    design = dq.maxpro_design(space, settings, random_state=SEED).to_numpy()
    runs = Parallel(jobs)(
        delayed(contest)(dataset, folder, row[:10], row[10], noise, SEED + 2 * k)
        for dataset, folder in folders.items()
        for noise in ("uniform", "next")
        for k, row in enumerate(design)
    )
    runs = pd.DataFrame(row for rows in runs for row in rows)
    rows = []
    for (dataset, noise), case in runs.groupby(["dataset", "noise"]):
        ours = case[case.detector == "LabelAuditor"].set_index("seed")
        for name, own in case.groupby("detector"):
            means = own.groupby("filter").f1.mean()
            best = own[own["filter"] == means.idxmax()].set_index("seed")
            rows.append(
                {"dataset": dataset, "noise": noise, "detector": name}
                | {"F1, default": means.get(FILTERS[0], means.max()), "F1, best": means.max()}
                | {"best filter": means.idxmax(), "worst F1": best.f1.min()}
                | {"our errors / its": (1 - ours.f1.mean()) / (1 - means.max())}
                | {"we win": (ours.f1 > best.f1).sum(), "CPU s": own.seconds.median()}
            )
    show(f"{settings} settings of 20,000 images, with 10% to 50% noise", rows)


def false_flags(pool, n, rare, seed):
    shares = np.where(np.arange(10) == 6, rare / n, (1 - rare / n) / 9)
    images, labels = draw_by_shares(pool, shares, n, random_state=seed)
    flagged = LabelAuditor(random_state=seed).fit(images, labels).flagged_
    return flagged.mean(), flagged[labels == 6].mean()


def clean(folders, options):
    rows = []
    for dataset, folder in folders.items():
        pool = full(folder).train
        for n, rare in [(60, 6), (300, 30), (2000, 200), (2000, 10)]:
            flags = np.array([false_flags(pool, n, rare, SEED + k) for k in range(20)])
            rows.append(
                {"dataset": dataset, "images": n, "in class 6": rare}
                | {"flagged": flags[:, 0].mean(), "worst": flags[:, 0].max()}
                | {"of class 6": flags[:, 1].mean(), "its worst": flags[:, 1].max()}
            )
    show("Share of clean labels flagged, in 20 draws; class 6 of Fashion is the shirts", rows)


def timings(folder, n, names):
    images, noisy, labels = spoiled(folder, [0.1] * 10, n, 0.3)
    rows = []
    for name in names:
        DETECTORS[name].fit(images[:200], noisy[:200])  # imports are not timed
        work = lambda name=name: DETECTORS[name].fit(images, noisy)  # noqa: E731
        seconds, peak_mb, found = measure(work, repeats=1 if n > 2000 else 3)
        f1 = detection_metrics(noisy != labels, found.flagged_, found.scores_)["f1"]
        rows.append(
            {"images": n, "detector": name, "seconds": seconds, "peak_mb": peak_mb, "f1": f1}
        )
    return rows


def speed(folders, options):
    rows = [row for n in (2000, 20_000) for row in timings(folders["fashion"], n, DETECTORS)]
    show("Fashion-MNIST at 30% noise, one thread", rows)
    code = "import doaiq_stats.responses as r, doaiq_stats.datasets as d; "
    code += "r.{}().fit(*d.load_images('mnist').test)"
    names = ["LabelAuditor", "CleanlabDetector"]
    starts = [{"detector": name, "seconds": cold_start(code.format(name))} for name in names]
    show("A new process, 1,000 images", starts)


def sizes(folders, options):
    images, labels = full(folders["fashion"]).train
    rows = []
    for n in (20_000, 200_000):
        many = np.resize(images, (n, 28, 28))
        many[:, 0, 0] = np.arange(n) // len(images)  # exact copies would count once
        data = many, flip_labels(np.resize(labels, n), 0.3, random_state=1)
        seconds, peak_mb, _ = measure(lambda data=data: LabelAuditor().fit(*data), repeats=1)
        rows.append({"images": n, "seconds": seconds, "peak_mb": peak_mb})
    show("LabelAuditor, one thread", rows)


def cleaned(dataset, folder, seed):
    (images, labels), test = full(folder)
    row = {"dataset": dataset, "clean": cnn_accuracy((images, labels), test, random_state=seed)}
    row["share flagged if clean"] = (
        LabelAuditor(random_state=seed).fit(images, labels).flagged_.mean()
    )
    for noise in ("uniform", "next"):
        noisy = flip_labels(labels, 0.3, noise=noise, random_state=seed)
        kept = ~LabelAuditor(random_state=seed).fit(images, noisy).flagged_
        row[noise] = cnn_accuracy((images, noisy), test, random_state=seed)
        row[f"{noise}, cleaned"] = cnn_accuracy(
            (images[kept], noisy[kept]), test, random_state=seed
        )
    return row


def cleaning(folders, options):
    seeds = range(SEED, SEED + options.seeds)
    rows = Parallel(options.jobs)(
        delayed(cleaned)(*pair, seed) for pair in folders.items() for seed in seeds
    )
    show("Test accuracy of the CNN on all 60,000 images, clean or at 30% noise; a row a seed", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, clean, speed, sizes, cleaning)}
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs=2)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--settings", type=int, default=6, help="for errors")
    parser.add_argument("--seeds", type=int, default=1, help="for cleaning")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](dict(zip(["mnist", "fashion"], options.folders, strict=True)), options)
