"""The pieces of a page."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from doaiq_stats._core.result import Result


@dataclass
class Section:
    """A heading and what stands under it. All text is plain; the page escapes it."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    bullets: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    table: pd.DataFrame | None = None
    verbatim: list[str] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)
    folded: bool = False


def section_of(result: Result) -> Section:
    """Any result, as its own methods describe it."""
    return Section(
        result.title, result.notes(), figures=result.figures(), table=result.summary_table()
    )
