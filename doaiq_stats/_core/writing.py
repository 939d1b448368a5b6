"""Write a table for a spreadsheet, a README or a paper, with users' text kept as text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from doaiq_stats._core.cells import FORMULA


def format_number(value: float) -> str:
    """Four significant digits, without an exponent for everyday sizes."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run gets an apostrophe, which `read_table` drops."""

    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value

    safe = table.apply(lambda column: column.map(guarded) if column.dtype.kind == "O" else column)
    safe.rename(columns=guarded).to_csv(path, index=False)


def _printed(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        return format_number(value) if isinstance(value, float) else " ".join(str(value).split())

    return table.astype(object).map(cell).rename(columns=str)


def write_markdown(table: pd.DataFrame, path: Path) -> None:
    """A pipe table."""

    def line(cells: Any) -> str:
        escaped = (re.sub(r"[\\|*_`<>\[\]$&~]", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    printed = _printed(table)
    rule = ["---:" if dtype.kind in "fiu" else "---" for dtype in table.dtypes]
    lines = [printed.columns, rule, *printed.itertuples(index=False)]
    path.write_text("".join(map(line, lines)), encoding="utf-8")


def write_latex(table: pd.DataFrame, path: Path) -> None:
    """A booktabs `tabular`."""
    alignment = "".join("r" if dtype.kind in "fiu" else "l" for dtype in table.dtypes)
    _printed(table).to_latex(
        path, index=False, escape=True, column_format=alignment, encoding="utf-8"
    )
