"""Tell from a file's cells what a point or a comma in a number means, or say that they cannot."""

import re
from collections.abc import Mapping, Sequence

from doaiq_stats._core.cells import OTHER_MARK, is_number
from doaiq_stats._core.errors import InputError

_SAMPLE = 200
_ONE_GROUP = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}[.,]\d{3}%?")  # 1,234 and 1.234 read two ways
_LIST = re.compile(r"[1-9]\d{0,3}(?:[, ][1-9]\d{0,3})+")
_POWERS = {2**power for power in range(3, 13)}

Samples = Mapping[str, Sequence[str]]


def marked_numbers(cells: Sequence[str]) -> list[str]:
    """A sample of the numbers with a point, a comma or a space, however rare each kind is."""
    sample: list[str] = []
    for mark in filter("".join(cells).__contains__, "., "):
        marked = [cell for cell in cells if mark in cell]
        sample += filter(is_number, marked[:: 1 + len(marked) // _SAMPLE])
    return sample


def decimal_mark(samples: Samples, *, semicolons: bool) -> str:
    """The decimal mark of a file, from each column's `marked_numbers`.

    Semicolons separate fields where commas mark decimals, and points may mark thousands.
    """
    proof: dict[str, tuple[str, str]] = {}  # the first column and cell that show each mark
    doubt: dict[str, tuple[str, str]] = {}
    for name, cells in samples.items():
        for cell in cells:
            if marks := re.findall("[.,]", cell):
                if marks.count(last := marks[-1]) > 1:  # only a thousands separator repeats
                    proof.setdefault(OTHER_MARK[last], (name, cell))
                else:
                    (doubt if _ONE_GROUP.fullmatch(cell) else proof).setdefault(last, (name, cell))
    mark = "." if "." in proof else "," if proof or semicolons else "."
    _refuse_sizes(samples, mark)
    if len(proof) == 2:
        point, comma = ("{1!r} in column {0!r}".format(*proof[each]) for each in ".,")
        raise InputError(
            f"The file mixes decimal points ({point}) and commas ({comma}). "
            "Use one, or name columns that are not numbers in text=[...]."
        )
    if not proof and (other := OTHER_MARK[mark]) in doubt:
        name, cell = doubt[other]
        raise InputError(
            f"Column {name!r}: in {cell!r} the {'comma' if other == ',' else 'point'} may mark "
            f"decimals or thousands. Pass decimal={other!r} for decimals, decimal={mark!r} for "
            f"thousands or, if the column holds labels, text=[{name!r}]."
        )
    return mark


def _like_sizes(cell: str, mark: str) -> bool:
    """Whether a number could as well list round sizes, such as a network's layers."""
    if not _LIST.fullmatch(cell):
        return False
    sizes = [int(size) for size in re.split("[, ]", cell)]
    if mark == ",":
        return _POWERS.issuperset(sizes)
    return _POWERS.issuperset(sizes[1:]) or all(size % 16 == 0 or size % 10 == 0 for size in sizes)


def _refuse_sizes(samples: Samples, mark: str) -> None:
    for name, cells in samples.items():
        if cells and all(_like_sizes(cell, mark) for cell in cells):
            raise InputError(
                f"Column {name!r} has {cells[0]!r}, which may be one number or a list of sizes. "
                f"Pass text=[{name!r}] to keep labels or, for numbers, the file's decimal mark: "
                "decimal='.' or decimal=','."
            )
