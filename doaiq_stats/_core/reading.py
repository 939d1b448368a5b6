"""The one door for users' tables: find the table in a file, whoever saved it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from doaiq_stats._core.cells import as_text, decimal_mark, is_number, typed
from doaiq_stats._core.checks import as_names, one_of
from doaiq_stats._core.errors import InputError, TooLargeError, listing

MOST_BYTES = 500_000_000

_LINES_INSPECTED = 200
_SEPARATORS = "\t;|, "


def read_table(
    path: str | PathLike[str],
    *,
    text: Iterable[str] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file as R, Excel or pandas save it.

    The separator, the decimal mark, a title above the header, row names and empty rows are all
    recognised. Where a file could be read in two ways, or a column of numbers has a stray word,
    the error names the line and the option that settles it.

    Parameters
    ----------
    text
        Columns to keep as they are written, such as labels that look like numbers.
    decimal, dayfirst
        Needed only where the file itself leaves them open.
    sheet
        Needed where several sheets of a workbook hold something.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "runs.csv")
    ...     _ = file.write_text('"";"rate";"data"\\n"1";0,5;"a"\\n"2";NA;"b"\\n')
    ...     read_table(file)
       rate data
    0   0.5    a
    1   NaN    b
    """
    return Sheet(path, sheet=sheet, encoding=encoding).table(
        text=text, decimal=decimal, dayfirst=dayfirst
    )


class Sheet:
    """A file's table as text `cells`, indexed by line, before any column has a type."""

    def __init__(
        self, path: str | PathLike[str], *, sheet: str | None = None, encoding: str = "utf-8-sig"
    ) -> None:
        file = Path(path).expanduser()
        if file.stat().st_size > MOST_BYTES:
            raise TooLargeError(f"{file} is over {MOST_BYTES / 1e6:.0f} MB; read it with pandas.")
        if file.suffix.lower() in (".xlsx", ".xlsm"):
            grid, self._separator, ragged = _workbook(file, sheet), "", False
        elif file.suffix.lower() in (".xls", ".ods", ".rds", ".parquet"):
            raise InputError(f"Cannot read {file.suffix} files; save {file.name} as CSV or xlsx.")
        else:
            grid, self._separator, ragged = _delimited(file, encoding)
        grid = grid.fillna("").set_axis(grid.index + 1).apply(lambda column: column.str.strip())
        filled = grid != ""
        grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
        if grid.empty:
            raise InputError(f"{file} is empty.")
        self.cells = _under_header(grid, ragged=ragged)

    def table(
        self,
        columns: Iterable[str] | None = None,
        *,
        text: Iterable[str] = (),
        decimal: str | None = None,
        dayfirst: bool | None = None,
    ) -> pd.DataFrame:
        """The columns, all by default, each in its type."""
        one_of(decimal, "decimal", [None, ".", ","])
        names = list(self.cells if columns is None else columns)
        kept = {self.find(name) for name in as_names(text)}
        sample = [cell for name in names if name not in kept for cell in _marked(self.cells[name])]
        # Semicolons separate fields where commas mark decimals.
        likely = "," if self._separator == ";" else None
        mark = decimal or decimal_mark(pd.Series(sample, dtype=object), likely=likely)
        table = {
            name: as_text(self.cells[name]).replace("", np.nan)
            if name in kept
            else typed(self.cells[name], decimal=mark, dayfirst=dayfirst)
            for name in names
        }
        return pd.DataFrame(table).reset_index(drop=True)

    def find(self, name: str) -> str:
        """The column of this name, give or take letter case and punctuation."""
        if (found := matching_column(name, self.cells.columns)) is None:
            raise InputError(
                f"The file has no column {name!r}; it has {listing(self.cells, most=30)}."
            )
        return found


def _marked(column: pd.Series) -> list[str]:
    """A sample of the cells with a point and of those with a comma, however rare either is."""
    cells = column.tolist()
    kinds = [[cell for cell in cells if mark in cell] for mark in ".,"]
    return [cell for kind in kinds for cell in kind[:: 1 + len(kind) // _LINES_INSPECTED]]


def matching_column(name: str, columns: Iterable[str]) -> str | None:
    """The one column that is `name`, or is `name` as people or R's `make.names` rewrite it."""

    def bare(text: str) -> str:
        return re.sub(r"^X(?=[\W\d_])|[\W_]", "", text).casefold()

    columns = list(columns)
    similar = [column for column in columns if bare(column) == bare(name)]
    return name if name in columns else similar[0] if len(similar) == 1 else None


def _workbook(file: Path, sheet: str | None) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(
            file, None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError) as error:
        raise InputError(f"{file} is not an Excel workbook, or is damaged: {error}") from None
    used = [name for name, grid in sheets.items() if not grid.empty]
    if sheet is None and len(used) > 1:
        raise InputError(f"{file} has the sheets {listing(used)}; choose one with sheet=.")
    sheet = sheet or [*used, *sheets][0]
    one_of(sheet, "sheet", sheets)
    return sheets[sheet]


def _delimited(file: Path, encoding: str) -> tuple[pd.DataFrame, str, bool]:
    """The cells, the separator, and whether some line has one field fewer than the widest."""
    try:
        with file.open(encoding=encoding, newline="") as stream:
            separator, widths = _separator(list(islice(stream, _LINES_INSPECTED)))
        grid = pd.read_csv(
            file,
            sep=separator,
            names=range(max(widths)),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            encoding=encoding,
        )
    except UnicodeError:
        raise InputError(
            f"{file} is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', "
            "or give its encoding, such as cp1252 or utf-16."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"Cannot read {file} as a table: {str(error).strip()}") from None
    return grid, separator, max(widths) - 1 in widths


def _separator(lines: list[str]) -> tuple[str, list[int]]:
    """The separator that gives most lines one number of fields, and the numbers that occur."""
    best = (0.0, "\t", [1])
    for separator in _SEPARATORS:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        agreeing = max((count for width, count in widths.items() if width > 1), default=0)
        # Spaces also stand between words, so they are the last resort.
        if (
            agreeing > best[0]
            and 2 * agreeing >= widths.total()
            and not (separator == " " and best[0])
        ):
            best = (agreeing, separator, list(widths))
    return best[1], best[2]


def _header_position(grid: pd.DataFrame) -> int:
    """The first row that is too wide for a title, unless a wider row of names follows it."""
    rows = grid.head(_LINES_INSPECTED).to_numpy().tolist()
    widths = [sum(map(bool, row)) for row in rows]
    for position, (row, width) in enumerate(zip(rows, widths, strict=True)):
        following = rows[position + 1 : position + 2]
        outdone = (
            following and widths[position + 1] > width and not any(map(is_number, following[0]))
        )
        if 2 * (width + (not row[0])) > max(widths) and not (outdone and row[0]):
            return position
    return 0


def _under_header(grid: pd.DataFrame, *, ragged: bool) -> pd.DataFrame:
    position = _header_position(grid)
    header, body = grid.iloc[position], grid.iloc[position + 1 :]
    names = as_text(header).tolist()
    if all(is_number(name) for name in names if name):
        raise InputError(f"Line {header.name} holds numbers; add a header that names the columns.")
    body = body[(body != header).any(axis=1)]  # joined files repeat their header
    body = _without_footnotes(body).loc[:, (header != "") | (body != "").any()]
    names = as_text(header[body.columns]).tolist()
    first = body.iloc[:, 0]
    if ragged and not names[-1] and first.is_unique and (body.iloc[:, -1] != "").all():
        names = ["", *names[:-1]]  # R's write.table gives row names no header cell
    if not names[0] and first.is_unique:
        names[0] = "row"
        if first.str.isdigit().all():
            body, names = body.iloc[:, 1:], names[1:]
    if "" in names:
        stray = body.iloc[:, names.index("")].replace("", np.nan).dropna()
        raise InputError(
            f"Line {stray.index[0]} has {stray.iloc[0]!r} in a column that the header on line "
            f"{header.name} does not name."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The header on line {header.name} names {listing(repeated)} twice.")
    return body.set_axis(names, axis=1)


def _without_footnotes(body: pd.DataFrame) -> pd.DataFrame:
    """Drop closing lines that are one piece of text, set off by an empty line or a '#'."""
    end = len(body)
    while end > 1 and body.shape[1] > 1 and not any(body.iloc[end - 1, 1:]):
        end -= 1
    notes = body.iloc[end:, 0]
    if len(notes) and not any(map(is_number, notes)):
        apart = notes.index[0] > body.index[end - 1] + 1
        return body.iloc[:end] if apart or notes.str.startswith("#").all() else body
    return body
