"""The layout of an analysis on the page."""

from doaiq_stats.design.plots import plot_pairs
from doaiq_stats.reporting.analysis import Analysis
from doaiq_stats.reporting.answers import Answers
from doaiq_stats.reporting.run_plots import plot_against_factors
from doaiq_stats.reporting.sections import Section
from doaiq_stats.study import Study

_MOST_RESPONSES_PLOTTED = 12
_MOST_DOTS = 2000
_MOST_TRACEBACKS = 3


def analysis_sections(analysis: Analysis) -> list[Section]:
    """Findings first, then the evidence for them."""
    findings = [Section(name, bullets=lines) for name, lines in analysis.findings().items()]
    sections = [
        Section("Findings", [" ".join(analysis.overview())], children=findings),
        _design(analysis),
        _runs(analysis),
        *[
            Section.of(result, f"Paired comparison of {name}")
            for name, result in analysis.paired.items()
        ],
        *[_surrogate(name, answers) for name, answers in analysis.answers.items()],
        _failures(analysis),
    ]
    return sections + ([_provenance(analysis.study)] if analysis.study else [])


def _design(analysis: Analysis) -> Section:
    space, study = analysis.space, analysis.study
    design = study.design if study else analysis.table[space.columns].drop_duplicates()
    text = f"{len(design):,} settings"
    if study:
        text += f", each run {'once' if study.replicates == 1 else f'{study.replicates} times'}"
    shown = design.sample(min(len(design), _MOST_DOTS), random_state=0)
    figures = [plot_pairs(shown, space)] if len(space.columns) > 1 else []
    return Section("Design", [f"{text}."], pictures=figures, table=space.tidy())


def _runs(analysis: Analysis) -> Section:
    section = Section(
        "Responses",
        ["In the plots each dot is a run, and lines join the means of runs with similar values."],
        table=analysis.tidy(),
    )
    for name in analysis.responses[:_MOST_RESPONSES_PLOTTED]:
        if name in analysis.usable and analysis.usable[name].notna().any():
            figure = plot_against_factors(analysis.usable, analysis.space, name)
            secondary = bool(analysis.answers) and name not in analysis.answers
            section.children.append(Section(name, pictures=[figure], folded=secondary))
    return section


def _surrogate(name: str, answers: Answers) -> Section:
    said = [answers.sobol, answers.effects, answers.interaction, *answers.optima, answers.region]
    results = [answers.validation, *(said if answers.predictive else [])]
    children = [Section.of(result) for result in results if result]
    gp = answers.gp
    children.append(Section("The fitted model", gp.notes(), table=gp.summary_table(), folded=True))
    return Section(f"Surrogate of {name}", gp.notes()[:2], children=children)


def _failures(analysis: Analysis) -> Section:
    table, space = analysis.table, analysis.space
    failed = table.drop(index=analysis.usable.index)
    if failed.empty:
        return Section("Failures", ["No run failed."])
    section = Section(
        "Failures",
        [
            f"{len(failed):,} of {len(table):,} runs gave no result. If they cluster in the plot, "
            "the findings do not hold in that part of the space."
        ],
    )
    groups = {"succeeded": analysis.usable.head(_MOST_DOTS), "failed": failed.head(_MOST_DOTS)}
    section.pictures = [plot_pairs(groups, space)]
    if analysis.study:
        log = analysis.study.log().dropna(subset="error")
        causes = log.groupby("error").agg(
            runs=("error", "size"), first_setting=("setting", "first")
        )
        section.table = causes.sort_values("runs", ascending=False).head(20).reset_index()
        tracebacks = log.drop_duplicates("error").traceback.dropna().head(_MOST_TRACEBACKS)
        section.verbatim = tracebacks.tolist()
    return section


def _provenance(study: Study) -> Section:
    log = study.log()
    seeds = Section(
        "Seed of each run", table=log[["setting", "replicate", "seed", "seconds"]], folded=True
    )
    text = (
        f"Every run's seed derives from random_state = {study.random_state}, its setting and its "
        "replicate; the study's results table lists them all. "
        f"The runs took {log.seconds.sum():,.0f} seconds in all."
    )
    return Section("Seeds and versions", [text], table=study.launches(), children=[seeds])
