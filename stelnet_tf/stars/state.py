"""A star's state, and the Gaussian likelihood of it that any set of measurements amounts to.

The state is log Teff, log L, [Fe/H] and the log of the current mass, each in solar units. Nearly every
measurement is linear in those four, so a network that takes their likelihood takes every kind of input.
Stars are on the last axis of every array here. No TensorFlow.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from stelnet_tf.kernels import LANES, inlined, kernel, packed
from stelnet_tf.stars.observables import OBSERVABLES, TEFF_SUN

T = TypeVar("T")
LN10 = math.log(10)
LOG_TEFF_SUN = math.log10(TEFF_SUN)


class Gaussian(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray


class State(NamedTuple, Generic[T]):
    warmth: T  # log10(Teff / the Sun's)
    log_l: T
    feh: T
    log_mass: T  # the current mass


LINEAR = tuple(name for name, observable in OBSERVABLES.items() if observable.scaling)
SIZE = len(State._fields)
LOWER = np.tril_indices(SIZE)

# A likelihood may say nothing about some directions. Multiplied by this broad Gaussian it always has a
# mean and a covariance, and nothing is lost, as the step can be undone. Mass follows L to the power 0.2.
BROAD_MEAN = np.array(State(0.0, 1.0, 0.0, 0.2))
_BROAD_ROOT = np.array([[0.5, 0, 0, 0], [0, 4, 0, 0], [0, 0, 0.4, 0], [0, 0.8, 0, 0.3]])
BROAD_PRECISION = np.linalg.inv(_BROAD_ROOT @ _BROAD_ROOT.T)


@cache
def slopes(name: str) -> np.ndarray:
    """[SIZE]: how an observable, or its logarithm if its errors are relative, follows the state."""
    scaling = OBSERVABLES[name].scaling
    assert scaling
    along = np.array(State(scaling.teff, scaling.lum, scaling.metals, scaling.mass), float)
    along.flags.writeable = False
    return along


def to_linear(name: str, value: np.ndarray) -> np.ndarray:
    """An observable as the number that `slopes(name) @ state` predicts."""
    observable = OBSERVABLES[name]
    assert observable.scaling
    solar = observable.scaling.solar
    return np.log10(value / solar) if observable.relative else value - solar


def from_linear(name: str, linear: np.ndarray) -> np.ndarray:
    observable = OBSERVABLES[name]
    assert observable.scaling
    solar = observable.scaling.solar
    return solar * 10**linear if observable.relative else linear + solar


def sigma_of(name: str, error: np.ndarray) -> np.ndarray:
    """The error of `to_linear`, from one as the table of observables states them."""
    return error / LN10 if OBSERVABLES[name].relative else error


def sweep(matrix: np.ndarray, pivots: range) -> np.ndarray:
    """Gauss-Jordan elimination of symmetric matrices [n, n, stars] (Goodnight 1979). It may spoil `matrix`.

    The swept block becomes minus its inverse, the rest its Schur complement, and the border between them
    the regression on the rest. For small matrices this is many times faster than LAPACK's loop over stars.
    """
    matrix = packed(matrix, "f8")
    _sweep(matrix, pivots.start, pivots.stop)
    return matrix


@kernel
def _sweep(matrix: np.ndarray, first: int, stop: int) -> None:
    for start in range(0, matrix.shape[2], 2 * LANES):
        sweep_some(matrix, first, stop, start, start + 2 * LANES)


@inlined
def sweep_some(matrix: np.ndarray, first: int, stop: int, start: int, end: int) -> None:
    """The pivots from `first` to `stop`, of the stars from `start` to `end`."""
    size = len(matrix)
    for pivot in range(first, stop):
        corner = matrix[pivot, pivot, start:end]
        for s in range(len(corner)):
            corner[s] = -1 / corner[s]
        for i in range(size):
            if i == pivot:
                continue
            for j in range(size):
                row, left, above = (
                    matrix[i, j, start:end],
                    matrix[i, pivot, start:end],
                    matrix[pivot, j, start:end],
                )
                for s in range(0 if j == pivot else len(row)):
                    row[s] += left[s] * above[s] * corner[s]
        for i in range(size):
            left, above = matrix[i, pivot, start:end], matrix[pivot, i, start:end]
            for s in range(0 if i == pivot else len(left)):
                left[s] = above[s] = -left[s] * corner[s]


def chi_square_form(rows: np.ndarray, values: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """[SIZE + 1, SIZE + 1, stars]: Q, such that the chi-square of a state s is (s, -1) Q (s, -1).

    `rows` [terms, SIZE] are each measurement's slopes. Where a value or a sigma [terms, stars] is NaN, the
    term is left out. The forms of independent measurements add.
    """
    known = np.isfinite(values + sigmas)
    weight, values = np.where(known, 1 / np.square(sigmas, dtype=float), 0), np.where(known, values, 0)
    form = np.empty((SIZE + 1, SIZE + 1, values.shape[1]))
    products = (rows[:, :, None] * rows[:, None]).reshape(len(rows), SIZE**2)
    form[:SIZE, :SIZE] = (products.T @ weight).reshape(SIZE, SIZE, -1)
    form[SIZE, :SIZE] = form[:SIZE, SIZE] = rows.T @ (weight * values)
    form[SIZE, SIZE] = (weight * values**2).sum(axis=0)
    return form


_BROAD_ROWS = np.c_[np.eye(SIZE), BROAD_MEAN]
BROAD_FORM = (_BROAD_ROWS.T @ BROAD_PRECISION @ _BROAD_ROWS)[..., None]


@dataclass(frozen=True)
class Likelihood:
    """The measurements' likelihood times the broad Gaussian."""

    mean: np.ndarray  # [SIZE, stars]
    covariance: np.ndarray  # [SIZE, SIZE, stars]
    chi2: np.ndarray  # [stars]: of the measurements at `mean`, which is how far they contradict each other

    @classmethod
    def of(cls, form: np.ndarray) -> Self:
        swept = sweep(form + BROAD_FORM, range(SIZE))
        mean = swept[:SIZE, SIZE]
        offset = mean - BROAD_MEAN[:, None]
        return cls(
            mean, -swept[:SIZE, :SIZE], swept[SIZE, SIZE] - (offset * (BROAD_PRECISION @ offset)).sum(0)
        )

    def directions(self) -> np.ndarray:
        """How many independent things, [Fe/H] aside, the measurements tell of each star: from 0 to 3."""
        placing = BROAD_PRECISION * np.array(State(1, 1, 0, 1))
        return 3 - placing.ravel() @ self.covariance.reshape(SIZE**2, -1)

    def root(self) -> np.ndarray:
        """[SIZE, SIZE, stars]: the covariance's lower Cholesky factor."""
        left, root = self.covariance.copy(), np.zeros_like(self.covariance)
        for i in range(SIZE):
            root[i:, i] = column = left[i:, i] / np.sqrt(left[i, i])
            left[i + 1 :, i + 1 :] -= column[1:, None] * column[1:]
        return root
