"""The base of every result: one table feeds the printed, notebook and report views."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS_SHOWN = 60


def format_number(value: float) -> str:
    """Four significant digits, without an exponent for everyday sizes."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def html_table(table: pd.DataFrame, *, max_rows: int | None = ROWS_SHOWN) -> str:
    """A table as HTML, with every cell escaped."""
    with pd.option_context("display.max_colwidth", None):
        return table.to_html(
            index=False, border=0, max_rows=max_rows, na_rep="", float_format=format_number
        )


class Summary(str):
    """Text that shows as itself, without quotes, at a prompt."""

    def __repr__(self) -> str:
        return str(self)


class Result(ABC):
    """Subclasses give a `title` and `tidy()`, and may add `notes()` and `figures()`."""

    title: ClassVar[str]

    @abstractmethod
    def tidy(self) -> pd.DataFrame:
        """The result as one table."""

    def notes(self) -> list[str]:
        """What a referee asks first, as plain sentences."""
        return []

    def summary_table(self) -> pd.DataFrame:
        """The table that summaries and reports show; a digest where `tidy()` is long."""
        return self.tidy()

    def figures(self) -> list["Figure"]:
        """The pictures that go into a report: by default `plot()`, where there is one."""
        return [self.plot()] if hasattr(self, "plot") else []

    def summary(self) -> Summary:
        """The title, notes and table as text."""
        table = self.summary_table()
        lines = [self.title, *self.notes()]
        if len(table):
            text = table.to_string(
                index=False, max_rows=ROWS_SHOWN, na_rep="", float_format=format_number
            )
            lines += ["", text]
        return Summary("\n".join(lines))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes())
        return f"<strong>{escape(self.title)}</strong>{notes}{html_table(self.summary_table())}"
