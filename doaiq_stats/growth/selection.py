"""Best-subsets regression on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats._core.checks import one_of, whole_number
from doaiq_stats._core.errors import InputError, TooLargeError, listing
from doaiq_stats.growth.branching import ALIASED, best_of_each_size
from doaiq_stats.growth.terms import Terms, term_powers

CRITERIA = ("aicc", "bic", "holdout")
MOST_TERMS, MOST_COLUMNS, MOST_BRANCHES = 60, 300, 50_000_000


def regress(X: Floats, y: Floats, weight: Floats, columns: Ints) -> Floats:
    """Weighted least squares on some columns; the others' coefficients are zero."""
    root = np.sqrt(weight)
    part = X[:, columns] * root[:, None]
    norms = np.maximum(np.linalg.norm(part, axis=0), 1e-300)
    coefficients = np.zeros(X.shape[1])
    coefficients[columns] = np.linalg.lstsq(part / norms, y * root)[0] / norms
    return coefficients


def _independent(gram: Floats, columns: Sequence[int]) -> list[int]:
    """The columns that are not aliased with earlier ones."""
    rest, kept = gram[np.ix_(columns, columns)], []
    for position, column in enumerate(columns):
        if rest[position, position] > ALIASED:
            rest = rest - np.outer(rest[position], rest[position] / rest[position, position])
            kept.append(column)
    return kept


@dataclass(frozen=True)
class Path:
    """The best model of each size: its number of coefficients, its fit and its terms."""

    sizes: Ints
    rss: Floats
    rows: int
    terms: list[list[int]]  # the candidates that were added to the forced terms
    forced: list[int]  # columns
    blocks: list[range]
    gram: Floats

    def columns(self, model: int) -> Ints:
        added = [column for term in self.terms[model] for column in self.blocks[term]]
        return np.array(self.forced + _independent(self.gram, added), dtype=np.int64)

    def criterion(self, name: str) -> Floats:
        """AICc or BIC as R counts them, with the variance as a parameter; or no selection."""
        count, rows = self.sizes + 1, self.rows
        deviance = rows * (np.log(2 * np.pi * self.rss / rows) + 1)
        if name == "largest":  # that leaves a third of the rows to show the noise
            return np.where(3 * self.sizes <= 2 * rows, -self.sizes, self.sizes).astype(float)
        if name == "bic":
            return deviance + count * np.log(rows)
        spare = rows - count - 1
        return np.where(spare > 0, deviance + 2 * count * rows / np.maximum(spare, 1), np.inf)

    def holdout_errors(self, X: Floats, y: Floats, weight: Floats, held: Bools) -> Floats:
        """Each model's RMSE on the held rows, when it is fitted to the others."""
        fits = [regress(X, y, weight * ~held, self.columns(i)) for i in range(len(self.sizes))]
        errors = X[held] @ np.transpose(fits) - y[held, None]
        return np.sqrt(np.average(errors**2, axis=0, weights=weight[held]))


class Search:
    """The models that a formula allows under heredity."""

    def __init__(
        self,
        terms: Terms,
        *,
        heredity: str | None,
        keep: Sequence[str] = (),
        max_size: int | None = None,
    ) -> None:
        one_of(heredity, "heredity", ["strong", "weak", None])
        info = terms.info
        self.names = [terms.label(name) for name in info.term_names]
        self.blocks = [range(part.start, part.stop) for part in info.term_slices.values()]
        if len(self.names) > MOST_TERMS + 1 or len(info.column_names) > MOST_COLUMNS:
            raise TooLargeError(
                f"The formula has {len(self.names)} terms in {len(info.column_names):,} columns; "
                f"best subsets takes {MOST_TERMS} and {MOST_COLUMNS}. Screen the factors first."
            )
        self.max_size = MOST_COLUMNS if max_size is None else whole_number(max_size, "max_size")
        self.strong = heredity == "strong"
        powers = [term_powers(term) for term in info.terms]
        self.degrees = [power.total() for power in powers]
        # Weak heredity asks for one of the nearest parents, and strong for all of any degree.
        below = [{j for j, low in enumerate(powers) if low and low < high} for high in powers]
        self.parents = [
            own if self.strong else own.difference(*(below[j] for j in own)) if heredity else set()
            for own in below
        ]
        keep = [keep] if isinstance(keep, str) else keep
        for name in keep:
            one_of(name, "A term to keep", self.names)
        kept = {self.names.index(name) for name in keep}
        kept = kept.union(*(below[term] for term in kept if heredity))
        self.forced = sorted(kept | self._constant(terms))

    def _constant(self, terms: Terms) -> set[int]:
        """The intercept or, in Scheffé's form of a mixture model, the components that make it."""
        if 0 in self.degrees:
            return {self.degrees.index(0)}
        mains = [term for term, degree in enumerate(self.degrees) if degree == 1]
        X = terms.matrix()
        ones = np.ones(len(X))
        parts = X * regress(X, ones, ones, np.array(self._columns(mains), dtype=np.int64))
        if not np.allclose(parts.sum(axis=1), 1):
            return set()
        return {term for term in mains if abs(parts[:, self.blocks[term]]).max() > 1e-6}

    def _columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in self.blocks[term]]

    def path(self, X: Floats, y: Floats, weight: Floats) -> Path:
        """Search the rows that have weight, leaving at least one residual degree of freedom."""
        rows = int(np.count_nonzero(weight))
        both = np.column_stack([X, y]) * np.sqrt(weight)[:, None]
        norms = np.maximum(np.linalg.norm(both, axis=0), 1e-100)
        both /= norms
        forced = _independent(both.T @ both, self._columns(self.forced))
        if rows <= len(forced):
            raise InputError(
                f"{rows} rows are too few for a model that must have "
                f"{listing(self.names[term] for term in self.forced)}."
            )
        basis = np.linalg.qr(both[:, forced])[0]
        both -= basis @ (basis.T @ both)
        left = np.linalg.norm(both, axis=0)
        both *= np.where(left > 1e-10, 1 / np.maximum(left, 1e-10), 0)
        gram = both.T @ both

        order = self._order(gram)
        bit = {term: 1 << position for position, term in enumerate(order)}
        parents = [
            sum(bit.get(parent, 0) for parent in self.parents[term])
            * (self.strong or self.parents[term].isdisjoint(self.forced))
            for term in order
        ]
        columns = [*self._columns(order), -1]
        room = max(min(rows - 1, self.max_size) - len(forced), 0)
        best = np.full(min(room, len(_independent(gram, columns[:-1]))) + 1, np.inf)
        best[0], masks = gram[-1, -1], np.zeros(len(best), dtype=np.int64)
        if not best_of_each_size(
            gram[np.ix_(columns, columns)],
            np.cumsum([0, *(len(self.blocks[term]) for term in order)]),
            np.array(parents, dtype=np.int64),
            self.strong,
            best,
            masks,
            MOST_BRANCHES,
        ):
            raise TooLargeError(
                f"The search of {len(order)} terms passed {MOST_BRANCHES:,} branches. Set "
                "max_size, ask for strong heredity, or shorten the formula."
            )
        found = np.flatnonzero(np.isfinite(best))
        return Path(
            found + len(forced),
            # Exact fits tie at the floor, so that the smallest of them wins.
            np.maximum(best[found], 1e-11) * (max(left[-1], 1e-10) * norms[-1]) ** 2,
            rows,
            [sorted(term for term in order if mask & bit[term]) for mask in masks[found].tolist()],
            forced,
            self.blocks,
            gram,
        )

    def _order(self, gram: Floats) -> list[int]:
        """The candidates as forward selection takes them: late branches then lack the best."""
        rest, order = gram.copy(), []
        waiting = [term for term in range(len(self.names)) if term not in self.forced]
        while waiting:
            pivots = rest.diagonal()
            # Rounding keeps a mixture's equivalent components in the formula's order.
            gains = ((pivots > ALIASED) * rest[-1] ** 2 / np.maximum(pivots, ALIASED)).round(9)
            ready = [term for term in waiting if self.parents[term].isdisjoint(waiting)]
            order.append(max(ready, key=lambda term: max(gains[c] for c in self.blocks[term])))
            waiting.remove(order[-1])
            for column in self.blocks[order[-1]]:
                if rest[column, column] > ALIASED:
                    rest -= rest[column, :, None] * (rest[column] / rest[column, column])
        return order

    def choose(
        self, X: Floats, y: Floats, weight: Floats, select: str, held: Bools
    ) -> tuple[Path, Floats, int]:
        """The path on the rows that are not held, its scores, and the best model's position."""
        path = self.path(X, y, weight * ~held)
        scores = (
            path.holdout_errors(X, y, weight, held)
            if select == "holdout"
            else path.criterion(select)
        )
        tie = 1e-9 * abs(y).max() if select == "holdout" else 0
        return path, scores, int((scores <= scores.min() + tie).argmax())
