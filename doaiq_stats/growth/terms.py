"""A patsy formula as a matrix of candidate terms, with each term's parents."""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import patsy

from doaiq_stats._core.arrays import Floats
from doaiq_stats._core.checks import finite_values, require_columns, require_complete
from doaiq_stats._core.errors import InputError, listing
from doaiq_stats.design import Categorical, Space

_BUILT_IN = {"np", *patsy.builtins.__all__}
# patsy looks for NaN one value at a time; the columns and the matrix are checked here instead.
_UNCHECKED = patsy.NAAction(NA_types=[])
_Powers = Counter[Hashable]
_parsed = lru_cache(patsy.ModelDesc.from_formula)


@contextmanager
def _formula_errors() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # what is not finite is reported by name afterwards
            yield
    except (patsy.PatsyError, SyntaxError) as error:
        raise InputError(f"The formula cannot be used: {error}") from error


def parse(formula: str) -> patsy.ModelDesc:
    if not isinstance(formula, str):
        raise InputError(f"formula must be a string such as 'a * b'; got {formula!r}.")
    with _formula_errors():
        return _parsed(formula)


def _quoted(node: ast.AST) -> Hashable | None:
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
            return name
    return None


def columns_in(terms: Sequence[patsy.Term], data: pd.DataFrame) -> list[Hashable]:
    """The columns that the terms read."""
    names: list[Hashable] = []
    for factor in (factor for term in terms for factor in term.factors):
        with _formula_errors():
            nodes = list(ast.walk(ast.parse(factor.code, mode="eval")))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        for node in nodes:
            if (name := _quoted(node)) is not None:
                names.append(name)
            elif isinstance(node, ast.Name) and node not in called:
                names += [node.id] if node.id in data or node.id not in _BUILT_IN else []
    return list(dict.fromkeys(names))


def _powers(node: ast.AST) -> _Powers:
    """A product of powers as its variables and their degrees; anything else is one variable."""
    match node:
        case ast.Call(func=ast.Name(id="I"), args=[inner]):
            return _powers(inner)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _powers(left) + _powers(right)
        case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=int(power))):
            return Counter({name: degree * power for name, degree in _powers(base).items()})
    return Counter([node.id if isinstance(node, ast.Name) else _quoted(node) or ast.unparse(node)])


def term_powers(term: patsy.Term) -> _Powers:
    parts = (_powers(ast.parse(factor.code, mode="eval").body) for factor in term.factors)
    return sum(parts, Counter())


class Terms:
    """What a formula learned from a table. It pickles, since patsy's part is rebuilt on demand.

    With `factors` in place of a formula, the terms are the richest polynomial, up to a full
    quadratic, that the settings can estimate. Those names never enter a formula's text.
    """

    def __init__(
        self,
        data: pd.DataFrame,
        formula: str | None,
        *,
        factors: Sequence[Hashable] = (),
        space: Space | None = None,
    ) -> None:
        self.columns = list(factors)
        if formula is not None:
            self.columns = columns_in(parse(formula).rhs_termlist, data)
        require_columns(data, self.columns, what="the data")
        self.mixtures = [
            mixture
            for mixture in (space.mixtures if space else [])
            if set(mixture.columns) <= set(self.columns)
        ]
        declared: dict[Hashable, bool] = {  # whether the space calls a column categorical
            column: isinstance(factor, Categorical)
            for factor in space or []
            for column in factor.columns
        }
        self.levels = {
            column: pd.Index(pd.Categorical(data[column]).remove_unused_categories().categories)
            for column in self.columns
            if declared.get(column, data[column].dtype.kind not in "fiu")
        }
        self.table = self._checked(data)
        self._aliased = formula is None
        self.formula = self._polynomial() if formula is None else formula

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "info"}

    def _checked(self, data: pd.DataFrame) -> pd.DataFrame:
        require_columns(data, self.columns, what="the data")
        columns: dict[Hashable, Any] = {}
        for name in self.columns:
            if name not in self.levels:
                columns[name] = finite_values(data[name])
                continue
            require_complete(data[name])
            codes = self.levels[name].get_indexer(data[name].astype(object))
            if (codes < 0).any():
                raise InputError(
                    f"Column {name!r} has the unknown level {listing(set(data[name][codes < 0]))}. "
                    f"The model knows {listing(self.levels[name])}."
                )
            columns[name] = pd.Categorical.from_codes(codes, self.levels[name])
        for mixture in self.mixtures:
            # Rounded shares would hide the constraint, and let a model fit the rounding.
            shares = mixture.encode(data, check_bounds=False)
            columns |= dict(zip(mixture.columns, shares.T / shares.sum(axis=1), strict=True))
        return pd.DataFrame(columns, index=data.index)

    def _polynomial(self) -> str:
        levels = self.table.nunique().to_numpy()
        mains = [f"x{i}" for i in np.flatnonzero(levels > 1)]
        pairs = [f"{a}:{b}" for a, b in combinations(mains, 2)]
        squares = [
            f"I(x{i} ** 2)"
            for i in np.flatnonzero(levels > 2)
            if self.columns[i] not in self.levels
        ]
        settings = len(self.table.drop_duplicates())
        # A mixture has one dimension fewer than it has components.
        size = len(mains) - len(self.mixtures)
        for terms, count in (
            (pairs + squares, size * (size + 1) // 2 + min(len(squares), size)),
            (pairs, size * (size + 1) // 2),
        ):
            if count < settings:
                return " + ".join(["1", *mains, *terms])
        return " + ".join(["1", *mains])

    def _for_patsy(self, table: pd.DataFrame) -> pd.DataFrame:
        aliases = [f"x{i}" for i in range(len(self.columns))]
        return table.set_axis(aliases, axis=1) if self._aliased else table

    @cached_property
    def info(self) -> patsy.DesignInfo:
        terms = patsy.ModelDesc([], parse(self.formula).rhs_termlist)
        table, names = self._for_patsy(self.table), patsy.EvalEnvironment([{"np": np}])
        with _formula_errors():
            return patsy.incr_dbuilder(terms, lambda: iter([table]), names, NA_action=_UNCHECKED)

    def label(self, name: str) -> str:
        """A term's or column's name for display, with the user's column names."""
        if not self._aliased:
            return name

        def column(found: re.Match[str]) -> str:
            return found[0] if found[1] is None else str(self.columns[int(found[1])])

        return re.sub(r"\[.*?\]|\bx(\d+)\b", column, name)

    def matrix(self, data: pd.DataFrame | None = None) -> Floats:
        """The columns of all the terms, for new rows or for the original ones."""
        table = self.table if data is None else self._checked(data)
        if data is not None:
            self._require_ties(table)
        with _formula_errors():
            matrix = np.asarray(
                patsy.dmatrix(self.info, self._for_patsy(table), NA_action=_UNCHECKED)
            )
        if not (finite := np.isfinite(matrix)).all():
            column = self.label(self.info.column_names[finite.all(axis=0).argmin()])
            rows = listing(table.index[~finite.all(axis=1)])
            raise InputError(f"The formula's column {column!r} is not finite in row {rows}.")
        return matrix

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """The numeric factors of the original rows."""
        return self.table[[name for name in self.columns if name not in self.levels]]

    @cached_property
    def _ties(self) -> tuple[Floats, Floats]:
        """The centre of the original rows, and the directions in which they never left it."""
        values = self.numbers.to_numpy(dtype=float)
        centre = values.mean(axis=0)
        spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), abs(centre) + 1e-100)
        standard = (values - centre) / spread
        sizes, directions = np.linalg.eigh(standard.T @ standard / len(values))
        return centre, directions[:, sizes < 1e-12] / spread[:, None]

    def _require_ties(self, table: pd.DataFrame) -> None:
        """Factors that were tied, as a mixture's are, have no known effect apart."""
        centre, directions = self._ties
        broken = (
            abs((table[self.numbers.columns].to_numpy(dtype=float) - centre) @ directions) > 1e-3
        )
        if broken.any():
            weights = abs(directions[:, broken.any(axis=0)]).sum(axis=1)
            tied = self.numbers.columns[weights > 1e-9 * weights.max()]
            raise InputError(
                f"Row {listing(table.index[broken.any(axis=1)])} breaks a constraint on "
                f"{listing(tied)} that held in all the model's data, such as shares that sum to "
                "1, so nothing can be predicted there."
            )
