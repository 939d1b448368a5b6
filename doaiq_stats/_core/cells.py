"""Turn a column of cells, as people and spreadsheets write them, into typed values."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from doaiq_stats._core.errors import InputError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]

# What a spreadsheet would run as a formula; `write_csv` guards such text with an apostrophe.
FORMULA = r"'*[=+\-@\t\r]"

_NUMBER = re.compile(r"[+\-\u2212]?(?:[.,]?\d[\d.,'\s]*(?:[eE][+-]?\d+)?\s?%?|[Ii]nf)")
_ONE_GROUP = r"[+-]?[1-9]\d{0,2}[.,]\d{3}%?"  # 1,234 and 1.234 can each be read two ways
_STAND_IN = r"[-.?]+|#.*[!?]"  # a dash or #DIV/0! where a number should be
_DATE = (
    r"(?:\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})"
    r"(?:[T ]\d.*)?"
)


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any locale."""
    return bool(_NUMBER.fullmatch(cell)) and not re.fullmatch(_DATE, cell)


def decimal_mark(cells: pd.Series, *, likely: str | None) -> str:
    """The decimal mark that a sample of a file's cells uses; `likely` settles a toss-up."""
    numbers = [cell for cell in cells.unique() if is_number(cell) and re.search("[.,]", cell)]
    evidence = {}
    for cell in numbers:
        last = re.findall("[.,]", cell)[-1]
        if cell.count(last) > 1:  # only a thousands separator repeats
            evidence[",."[last == ","]] = cell
        elif not re.fullmatch(_ONE_GROUP, cell):
            evidence[last] = cell
    if len(evidence) == 2:
        raise InputError(
            f"The file mixes decimal points ({evidence['.']!r}) and commas ({evidence[',']!r}). "
            "Use one, or name columns that are not numbers in text=[...]."
        )
    doubtful = [cell for cell in numbers if "," in cell]
    if not evidence and doubtful and not (likely and all("," in cell for cell in numbers)):
        raise InputError(
            f"In {doubtful[0]!r} the comma may mark decimals or thousands. Pass decimal=',' or "
            "decimal='.', or save the file without thousands separators."
        )
    return next(iter(evidence), likely if doubtful and likely else ".")


def as_text(cells: pd.Series) -> pd.Series:
    """Cells as text, without the apostrophe that guards a formula."""
    return cells.str.replace(f"^'(?={FORMULA})", "", regex=True)


def typed(cells: pd.Series, *, decimal: str, dayfirst: bool | None) -> pd.Series:
    """Numbers, booleans, dates or text. The index holds line numbers, for messages."""
    present = cells[~cells.isin(MISSING)]
    return _typed(present, decimal, dayfirst).reindex(cells.index)


def _typed(cells: pd.Series, decimal: str, dayfirst: bool | None) -> pd.Series:
    if cells.empty:
        return pd.Series(dtype=float)
    if decimal == "." and "_" not in "".join(cells.tolist()):  # Python reads 1_0 as 10
        with suppress(ValueError):
            return _plain_numbers(cells)
    distinct = cells.drop_duplicates()
    if distinct.str.upper().isin(["TRUE", "FALSE"]).all():
        return cells.str.upper() == "TRUE"
    if distinct.str.fullmatch(_DATE).all():
        return _dates(cells, dayfirst)
    numeric = distinct.map(is_number).astype(bool)
    if numeric.all():
        return _written_numbers(cells, decimal)
    stand_ins = numeric.any() and distinct[~numeric].str.fullmatch(_STAND_IN).all()
    if stand_ins or cells.isin(distinct[numeric]).mean() >= 0.5:
        raise _misfit(distinct[~numeric], "a number")
    return as_text(cells)


def _plain_numbers(cells: pd.Series) -> pd.Series:
    values = cells.to_numpy(dtype=object)
    try:
        return pd.Series(values.astype(np.int64), cells.index)
    except (ValueError, OverflowError):
        return pd.Series(values.astype(float), cells.index)


def _written_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    thousands = "," if decimal == "." else r"\."
    gap = f"[{thousands}' \u00a0\u202f]"
    plain = cells.str.replace("\u2212", "-")
    grouped = plain.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:{gap}\d{{3}})+(?:[{decimal}]\d*)?%?")
    plain = plain.mask(grouped, plain[grouped].str.replace(gap, "", regex=True))
    if (stray := plain.str.contains(rf"[{thousands}']|\d\s+\d|[.,].*[.,]")).any():
        raise _misfit(cells[stray], f"a number with {decimal!r} as its decimal mark")
    percent = plain.str.endswith("%")
    plain = plain.str.replace(",", ".").str.rstrip("% \u00a0")
    return _plain_numbers(plain.mask(percent, plain + "e-2"))


def _dates(cells: pd.Series, dayfirst: bool | None) -> pd.Series:
    with suppress(ValueError):
        return pd.to_datetime(cells, format="ISO8601")
    parts = cells.str.extract(r"^(\d{1,2})[-/.](\d{1,2})[-/.]").astype(float)
    if dayfirst is None:
        day_leads, month_leads = (parts > 12).any()
        doubtful = cells[parts[0].notna() & (parts[0] != parts[1])]
        if day_leads == month_leads and len(doubtful):
            raise InputError(
                f"Column {cells.name!r} has {doubtful.iloc[0]!r} on line {doubtful.index[0]}, "
                "where the day or the month may come first. Pass dayfirst=, or write dates as "
                "2027-01-31."
            )
        dayfirst = bool(day_leads)
    dates = pd.to_datetime(cells, format="mixed", dayfirst=dayfirst, errors="coerce")
    if dates.isna().any():
        raise _misfit(cells[dates.isna()], "a date")
    return dates


def _misfit(cells: pd.Series, kind: str) -> InputError:
    return InputError(
        f"Column {cells.name!r} has {cells.iloc[0]!r} on line {cells.index[0]}, which is not "
        f"{kind} like the rest. Correct it, leave it empty if it is missing, or, if the column "
        "holds labels, name it in text=[...]."
    )
