"""Ready-made studies of the mislabel detector."""

from os import PathLike
from pathlib import Path

from doaiq_stats._core.checks import one_of
from doaiq_stats.design import maxpro_design, paper_space
from doaiq_stats.study import Study

PRESETS = ("quick",)

_QUICK_RUNS = 400
_SEED = 1


def preset_study(name: str, folder: str | PathLike[str]) -> Study:
    """The named study in a folder, new or to be resumed.

    "quick" has 400 runs, each with its own class shares, noise rate and hyperparameters, on the
    samples of MNIST and Fashion-MNIST that ship with the package.
    """
    one_of(name, "The preset", PRESETS)
    from doaiq_stats.responses import MislabelResponse

    response = MislabelResponse()
    space = paper_space(largest_share=response.largest_share())
    design = maxpro_design(space, _QUICK_RUNS, random_state=_SEED)
    return Study(folder, space, design, response, random_state=_SEED)


def report_study(study: Study, path: str | PathLike[str] | None = None) -> Path:
    """Write a study's report, by default into its folder.

    In a detector study it is known which responses matter most and which factors are data quality.
    """
    from doaiq_stats.reporting import analyze, report

    path = path or study.folder / "report.html"
    main = ["detection_accuracy", "prediction_accuracy"]
    is_detector_study = set(study.space.columns) >= set(paper_space().columns)
    if not (is_detector_study and {*main, "baseline_accuracy"} <= set(study.results())):
        return report(study, path=path, title=f"Study {study.folder.name}")
    analysis = analyze(
        study,
        main,
        goal="maximize",
        over=["share0", "mislabel_rate", "dataset"],
        baselines={"detection_accuracy": "baseline_accuracy"},
    )
    return report(analysis, path=path, title="How good is the mislabel detector?")
