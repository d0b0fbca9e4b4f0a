"""Vectors and matrices of exact numbers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rncproof.network.arrays import LARGEST, Floats, Indices, to_float

# A matrix with fewer than one number in this many places is stored without its zeros.
_SPARSE_STORAGE = 8
# Gathering one number costs about as much as this many multiplications of a matrix product.
_GATHER_COST = 40


@dataclass(frozen=True, eq=False)
class Tensor:
    """Its numbers row by row, as floats of any width or as `Fraction`s. Each is exact.

    With `at`, they stand at those increasing positions, and all others are 0.
    """

    shape: tuple[int, ...]
    values: NDArray[Any]
    at: Indices | None = None

    @classmethod
    def of(cls, array: ArrayLike | Sequence[Fraction]) -> Self:
        numbers = _exact(array)
        flat = numbers.ravel()
        if numbers.ndim == 2 and _SPARSE_STORAGE * np.count_nonzero(flat) < flat.size:
            at = np.flatnonzero(flat)
            return cls(numbers.shape, flat[at], at)
        return cls(numbers.shape, flat)

    @classmethod
    def sparse(cls, shape: Sequence[int], at: ArrayLike, values: ArrayLike) -> Self:
        """`at` has distinct positions, in any order: row·width + column for a matrix."""
        positions = np.asarray(at, np.intp).ravel()
        order = np.argsort(positions)
        return cls(tuple(shape), _exact(values).ravel()[order], positions[order])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tensor) or self.shape != other.shape:
            return False
        return all(map(np.array_equal, self.entries(), other.entries()))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out what is cached, which is several times as large."""
        return Tensor, (self.shape, self.values, self.at)

    def __repr__(self) -> str:
        return f"<Tensor {'×'.join(map(str, self.shape))} of {self.values.dtype}>"

    def entries(self) -> tuple[Indices, NDArray[Any]]:
        """The positions and values of the numbers that are not 0."""
        kept = np.flatnonzero(self.values)
        return kept if self.at is None else self.at[kept], self.values[kept]

    @property
    def dense(self) -> NDArray[Any]:
        """The exact numbers, zeros included."""
        return self._spread(self.values)

    def fractions(self) -> list[Fraction]:
        return [Fraction(number) for number in self.dense.ravel().tolist()]

    def rows(self) -> Iterator[tuple[Indices, NDArray[Any]]]:
        """For each row of a matrix, the columns and values of the numbers that are not 0."""
        count, width = self.shape
        at, values = self.entries()
        ends = np.searchsorted(at, np.arange(count + 1) * width).tolist()
        for row in range(count):
            part = slice(ends[row], ends[row + 1])
            yield at[part] - row * width, values[part]

    def columns(self, chosen: NDArray[np.bool_]) -> "Tensor":
        """The matrix of the chosen columns."""
        count, width = self.shape
        shape = count, int(chosen.sum())
        if self.at is None:
            return Tensor(shape, self.values.reshape(count, width)[:, chosen].ravel())
        rows, columns = np.divmod(self.at, max(width, 1))
        kept = chosen[columns]
        at = rows * shape[1] + np.cumsum(chosen)[columns] - 1
        return Tensor(shape, self.values[kept], at[kept])

    def integers(self) -> tuple[list[int], int]:
        """`values` as numerators over one denominator."""
        if self.values.dtype in (np.float16, np.float32):
            # A Fraction for each of millions of weights would take seconds.
            exponents = np.frexp(self.values)[1]
            shift = 24 - int(exponents.min(initial=24))
            return list(map(int, np.ldexp(self._float_values, shift).tolist())), 1 << shift
        ratios = [number.as_integer_ratio() for number in self.values.tolist()]
        common = math.lcm(*{denominator for _, denominator in ratios})
        return [numerator * (common // denominator) for numerator, denominator in ratios], common

    @cached_property
    def floats(self) -> Floats:
        """The nearest floats, zeros included."""
        return self._spread(self._float_values)

    @cached_property
    def terms(self) -> Indices:
        """How many numbers of each row are not 0."""
        if self.at is None:
            counts: Indices = np.count_nonzero(self.values.reshape(self.shape), axis=1)
            return counts
        return np.bincount(self.entries()[0] // max(self.shape[1], 1), minlength=self.shape[0])

    @cached_property
    def magnitudes(self) -> "Tensor":
        """In floats."""
        return Tensor(self.shape, np.abs(self._float_values), self.at)

    @cached_property
    def on_bounds(self) -> "Tensor":
        """The matrix of floats that does to bounds (see `arrays`) what this one does to points."""
        count, width = self.shape
        at = np.arange(count * width) if self.at is None else self.at
        rows, columns = np.divmod(at, max(width, 1))
        negative = self._float_values < 0
        highs = 2 * rows * 2 * width + 2 * columns + negative
        lows = (2 * rows + 1) * 2 * width + 2 * columns + ~negative
        sizes = np.tile(self.magnitudes.values, 2)
        return Tensor.sparse((2 * count, 2 * width), np.concatenate([highs, lows]), sizes)

    def times(self, vectors: NDArray[Any]) -> NDArray[Any]:
        """The product with each vector of a batch, in the vectors' own type of float."""
        columns, weights = self._singles if vectors.dtype == np.float32 else self._factors
        if columns is None:
            product: NDArray[Any] = vectors @ weights
        else:
            product = np.einsum("...ut,ut->...u", vectors[..., columns], weights)
        return product

    @cached_property
    def _factors(self) -> tuple[Indices | None, Floats]:
        """The transposed matrix; or for a sparse one, equally many terms for each row."""
        count, width = self.shape
        most = int(self.terms.max(initial=0))
        if _GATHER_COST * max(most, 1) > width:
            return None, np.ascontiguousarray(self._spread(self._float_values).T)
        columns, weights = np.zeros((count, most), np.intp), np.zeros((count, most))
        at, values = Tensor(self.shape, self._float_values, self.at).entries()
        filled = np.arange(most) < self.terms[:, None]
        columns[filled], weights[filled] = at % width, values
        return columns, weights

    @cached_property
    def _singles(self) -> tuple[Indices | None, NDArray[np.float32]]:
        columns, weights = self._factors
        return columns, weights.astype(np.float32)

    @property
    def _float_values(self) -> Floats:
        if self.values.dtype == object:
            return np.array([to_float(number) for number in self.values.tolist()], float)
        floats: Floats = np.clip(self.values.astype(float), -LARGEST, LARGEST)
        return floats

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.at is None:
            return values.reshape(self.shape)
        dense = np.zeros(math.prod(self.shape), values.dtype)
        dense[self.at] = values
        return dense.reshape(self.shape)


class Row(Mapping[str, Fraction]):
    """A row of a matrix by the names of its columns. A number is converted only when it is read."""

    def __init__(
        self, names: Sequence[str], index: Mapping[str, int], columns: Indices, values: NDArray[Any]
    ) -> None:
        self._names, self._index, self._columns, self._values = names, index, columns, values

    def __getitem__(self, name: str) -> Fraction:
        column = self._index[name]
        position = int(self._columns.searchsorted(column))
        if position == len(self) or self._columns[position] != column:
            raise KeyError(name)
        return Fraction(self._values.item(position))

    def __iter__(self) -> Iterator[str]:
        return map(self._names.__getitem__, self._columns.tolist())

    def __len__(self) -> int:
        return len(self._columns)


def _exact(array: ArrayLike | Sequence[Fraction]) -> NDArray[Any]:
    numbers = np.asarray(array)
    if numbers.dtype in (np.float16, np.float32, np.float64):
        return numbers
    fractions = [Fraction(number) for number in numbers.ravel().tolist()]
    return np.array(fractions, object).reshape(numbers.shape)
