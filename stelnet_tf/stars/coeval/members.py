"""Stars as the fit sees them, and how well each matches the points of a sequence."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from stelnet_tf.stars.coeval.sequences import Instrument, Sequence
from stelnet_tf.stars.constraints import Constraints
from stelnet_tf.stars.observables import STAGES
from stelnet_tf.stars.state import Gaussian, Likelihood

FARTHEST = 1000.0  # caps the base of the kernel, whose power would otherwise underflow
CACHE = 2**16  # numbers that are worked on at once


def rough_states(seen: Constraints, instrument: Instrument, modulus: Gaussian, av: Gaussian) -> Likelihood:
    """What each star's measurements say alone, at this distance and Av."""
    magnitudes = seen.magnitudes and replace(seen.magnitudes, modulus=modulus, av=av)
    return replace(seen, magnitudes=magnitudes).likelihood(instrument.corrections)


def covariance_of(errors: np.ndarray) -> np.ndarray:
    """[stars, names, names] from independent errors [errors, names, stars]."""
    return errors.T @ errors.T.mT


@dataclass(frozen=True)
class Members:
    """Arrays have the stars first. A star's errors follow Student's t, so that no one star has a veto."""

    values: np.ndarray  # [stars, names], with absolute magnitudes; NaN where not measured
    covariance: np.ndarray  # [stars, names, names]
    marks: np.ndarray  # [stars, marks], as in `Sequence.unlike`

    @classmethod
    def of(cls, seen: Constraints, instrument: Instrument, modulus: Gaussian) -> Self:
        values, sigmas = seen.values, seen.sigmas
        if seen.magnitudes:
            values, sigmas = (
                np.vstack([values, seen.magnitudes.values]),
                np.vstack([sigmas, seen.magnitudes.errors]),
            )
        dimming = instrument.dimming[:, None]
        errors = np.concatenate(
            [np.eye(len(values))[..., None] * np.nan_to_num(sigmas), [dimming * modulus.sd]]
        )
        marks = np.column_stack([seen.single, *(seen.stage == stage for stage in range(1, len(STAGES)))])
        return cls((values - dimming * modulus.mean).T, covariance_of(errors), marks)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def widened(self, errors: np.ndarray) -> Self:
        return replace(self, covariance=self.covariance + covariance_of(errors))

    @cached_property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values)

    @cached_property
    def precision(self) -> np.ndarray:
        """[stars, names, names], and zero for what a star lacks."""
        return np.linalg.inv(self._padded) * self.known[:, None]

    @cached_property
    def pull(self) -> np.ndarray:
        """[stars, names]: the precision times the values."""
        return (self.precision @ np.nan_to_num(self.values)[..., None])[..., 0]

    @cached_property
    def log_peak(self) -> np.ndarray:
        """[stars]: the log of the density at a perfect match, but for a constant."""
        return -np.linalg.slogdet(self._padded)[1] / 2

    @property
    def squarings(self) -> int:
        """The kernel's power is minus two to this, which leaves t at least six degrees of freedom."""
        return max(3, int(np.ceil(np.log2(self.values.shape[1] / 2 + 3))))

    @cached_property
    def freedom(self) -> np.ndarray:
        return 2 ** (self.squarings + 1) - self.known.sum(axis=1)

    def match(self, sequence: Sequence) -> tuple[np.ndarray, np.ndarray]:
        """The kernel [stars, points], which is 1 at a perfect match, and 1 / (1 + chi-square / freedom).

        A chi-square is a quadratic in the point's values, so one product of matrices gives them all.
        """
        values = sequence.values
        first, second = self._products
        terms = [values[first] * values[second], values, np.ones_like(values[:1])]
        terms += [sequence.unlike] if self.marks.any() else []
        features = np.concatenate(terms, dtype="f4")
        kernel, closeness = np.empty((2, len(self), features.shape[1]), "f4")
        step = CACHE // features.shape[1] + 1
        for rows in (slice(start, start + step) for start in range(0, len(self), step)):
            base = np.matmul(self._coefficients[rows, : len(features)], features, out=closeness[rows])
            np.reciprocal(base.clip(1, FARTHEST, out=base), out=base)
            for _ in range(self.squarings):
                base = np.square(base, out=kernel[rows])
        return kernel, closeness

    @cached_property
    def _products(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.values.shape[1])

    @cached_property
    def _padded(self) -> np.ndarray:
        return np.where(
            self.known[:, None] & self.known[..., None], self.covariance, np.eye(self.known.shape[1])
        )

    @cached_property
    def _coefficients(self) -> np.ndarray:
        first, second = self._products
        constant = np.nansum(self.pull * self.values, axis=1) + self.freedom
        terms = np.column_stack(
            [self.precision[:, first, second] * (1 + (first != second)), -2 * self.pull, constant]
        )
        return np.hstack([terms / self.freedom[:, None], FARTHEST * self.marks], dtype="f4")
