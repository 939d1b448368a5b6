"""Tables 1 and 2 of Melde et al. on full MNIST, beside the paper's figures.

    python benchmarks/risk_tables.py MNIST_FOLDER STUDY_FOLDER [--device cuda] [--epochs 7 100 200]

MNIST_FOLDER holds the four IDX files. The study resumes if it is interrupted.
"""

import argparse

import pandas as pd
from harness import show

from doaiq_stats.datasets import load_images
from doaiq_stats.risk import compare_risk
from doaiq_stats.workflows.risk_study import risk_grid

PAPER_TABLE_1 = pd.DataFrame(
    [
        ("cnn1", "softmax", 7, 0.56739, 0.99686),
        ("cnn1", "softmax", 100, 0.78190, 0.99956),
        ("cnn2", "softmax", 7, 0.37174, 0.99476),
        ("cnn2", "softmax", 100, 0.84733, 0.99967),
        ("vgg8", "softmax", 7, 0.45435, 0.97935),
        ("vgg8", "softmax", 100, 0.78408, 0.99978),
    ],
    columns=["network", "loss", "epochs", "paper_difficult", "paper_training"],
)
PAPER_TABLE_2 = pd.DataFrame(
    [
        ("original", "easy", 2.09, 1.65, 1.57, 2.13, 0.39, 0.30),
        ("original", "original", 2.27, 1.80, 1.71, 2.37, 0.57, 0.40),
        ("original", "difficult", 4.89, 4.45, 4.21, 4.91, 3.24, 3.38),
        ("easy", "difficult", 5.39, 4.96, 5.09, 5.52, 4.99, 4.81),
    ]
).set_index([0, 1])
PAPER_TABLE_2.index.names = ["training", "test"]
PAPER_TABLE_2.columns = pd.MultiIndex.from_product(
    [["softmax", "arcface"], [7, 100, 200]], names=["loss", "epochs"]
)


def records(table):
    return table.to_dict("records")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist_folder")
    parser.add_argument("study_folder")
    parser.add_argument("--epochs", type=int, nargs="+", default=[7])
    parser.add_argument("--replicates", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int)
    options = vars(parser.parse_args())
    data = load_images("mnist", folder=options.pop("mnist_folder"))
    grid = risk_grid(options.pop("study_folder"), data, random_state=1, **options)

    print(*grid.notes(), grid.test_split.rule[1], sep="\n")
    show("Table 1", records(grid.table1().merge(PAPER_TABLE_1, how="left")))
    paper = PAPER_TABLE_2.stack(["loss", "epochs"], future_stack=True).rename("paper")
    show("Table 2", records(grid.table2().merge(paper.reset_index(), how="left")))
    runs = grid.tidy().query("network == 'vgg8'")
    for figure in ("full_entropy", "entropy", "accuracy"):
        cell = ["epochs", "loss", "training", "test"]
        by_seed = runs.pivot(index=cell, columns="replicate", values=figure)
        show(f"{figure} of each training", records(by_seed.reset_index()))

    verdicts, shortcuts = [], []
    for epochs in grid.epochs:
        for replicate in range(grid.study.replicates):
            which = {"epochs": epochs, "replicate": replicate}
            for test in ("original", "difficult"):
                cases = {
                    f"{loss}/{training}": grid.case(loss, training, test, **which)
                    for loss in ("softmax", "arcface")
                    for training in ("original", "easy")
                }
                pairs = compare_risk(cases, random_state=1).differences().iloc[[0, 1, 4, 5]]
                verdicts += records(
                    pairs.filter(regex="^(first|second|lower|entropy)").assign(test=test, **which)
                )
            for loss in ("softmax", "arcface"):
                shortcuts += records(grid.shortcut(loss, **which).tidy().assign(loss=loss, **which))
    show("Which has the lower risk?", verdicts)
    show("The split by silhouette against the vote", shortcuts)


if __name__ == "__main__":
    main()
