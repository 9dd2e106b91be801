"""Magnitudes, a parallax and Av as one Gaussian likelihood of the star's state.

The magnitudes are made linear about their best fit, which Gauss-Newton steps find. The distance and Av are
then summed out, and can be had again from the state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stelnet_tf.stars.observables import BANDS
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.photometry.place import cut_at_zero
from stelnet_tf.stars.photometry.settling import AV, DATA, MODULUS, settled
from stelnet_tf.stars.state import BROAD_FORM, SIZE, Gaussian, Likelihood, State, sweep

COLOURS = {"bp_rp": ("gaia_bp", "gaia_rp")}
OF_STATE = np.ix_(*[[*range(SIZE), DATA]] * 2)
_WARMTHS = np.r_[np.linspace(-0.35, 0.2, 19), 0.28, 0.4, 0.55, 0.7]
DWARFS = np.stack(State(_WARMTHS, 5 * _WARMTHS, 0 * _WARMTHS, _WARMTHS))
# The warmth and log L of solar-metallicity stars early on the main sequence, from MIST.
YOUNG_DWARFS = (-0.2, -0.15, -0.1, 0, 0.1, 0.2, 0.4, 0.7), (-1.6, -1.1, -0.75, -0.1, 0.7, 1.2, 2.3, 3.7)


@dataclass(frozen=True)
class Magnitudes:
    """Apparent magnitudes and colours of some stars, with what is known of their place."""

    names: Sequence[str]
    values: np.ndarray  # [names, stars]; NaN where a star lacks one
    errors: np.ndarray
    modulus: Gaussian
    av: Gaussian  # before it is cut at zero

    def take(self, rows: slice | np.ndarray) -> Self:
        modulus, av = (Gaussian(*(x[rows] for x in part)) for part in (self.modulus, self.av))
        return type(self)(self.names, self.values[:, rows], self.errors[:, rows], modulus, av)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.where(np.isnan(self.values), 0, self.errors**-2.0)


class Passbands:
    """The model's side of some magnitudes and colours."""

    def __init__(self, corrections: Corrections, names: Sequence[str]) -> None:
        *hidden, (kernel, bias) = corrections.layers
        signs = np.zeros((len(names), len(BANDS)), "f4")
        for row, name in zip(signs, names, strict=True):
            for band, sign in zip(COLOURS.get(name, (name,)), (1, -1), strict=False):
                row[BANDS.index(band)] = sign
        self.dimming = signs.sum(axis=1, keepdims=True)  # by distance: 1 for a magnitude, 0 for a colour
        self.corrections = Corrections([*hidden, (signs @ kernel, signs @ bias)], self.dimming)

    def __call__(self, state: np.ndarray, av: np.ndarray | float) -> np.ndarray:
        """Absolute magnitudes [names, stars]."""
        return self.corrections.magnitudes(state, av)


class Place(NamedTuple):
    """The distance modulus and Av given the state s: Gaussian about `offset + slopes @ s`."""

    offset: np.ndarray  # [2, stars]
    slopes: np.ndarray  # [2, SIZE, stars]
    covariance: np.ndarray  # [2, 2, stars]
    uncut_av: np.ndarray  # [2, stars]: the mean and sd of Av, before the cut that the Gaussian stands for

    @classmethod
    def unknown(cls, count: int) -> "Place":
        return cls(*(np.full((*shape, count), np.nan) for shape in ((2,), (2, SIZE), (2, 2), (2,))))


def reduce(corrections: Corrections, seen: Magnitudes, others: np.ndarray) -> tuple[np.ndarray, Place]:
    """The magnitudes' chi-square form. `others` is that of the stars' other measurements."""
    bands, count = Passbands(corrections, seen.names), seen.values.shape[1]
    rest = np.zeros((DATA + 1, DATA + 1, count))
    rest[OF_STATE] = others + BROAD_FORM
    _add_place(rest, seen)

    av = cut_at_zero(seen.av).mean
    apart = Likelihood.of(others)
    start = np.vstack([_first_state(bands, seen, av, apart), av])
    # This chooses where the colours are made linear. It is no measurement, so it stays out of `form`.
    feh = _subdwarf_feh(start[0], start[1]) * (seen.modulus.sd < 1) * (apart.covariance[2, 2] > 0.3**2)
    start[2] = feh
    _add(rest, 2, (feh < 0) / 0.15**2, feh)
    form, uncut = settled(bands.corrections, np.nan_to_num(seen.values), seen.weights, rest, start)
    _add_place(form, seen)

    # In place of the cut at zero, the Gaussian factor that gives Av the same moments.
    av, av_sd = cut_at_zero(uncut)
    precision = np.maximum(av_sd**-2 - uncut.sd**-2, 1e-9)
    _add(form, AV, precision, av + (av - uncut.mean) / uncut.sd**2 / precision)
    form = sweep(form, range(MODULUS, DATA))
    place = form[MODULUS:DATA]
    return form[OF_STATE], Place(place[:, DATA], -place[:, :SIZE], -place[:, MODULUS:DATA], np.stack(uncut))


def _subdwarf_feh(warmth: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    """Roughly the [Fe/H] that puts a star this far below the main sequence, and 0 for any other star.

    Colours alone hardly show it, and they change ever less as the metals run out. M dwarfs are left at 0.
    """
    below = np.interp(warmth, *YOUNG_DWARFS) - log_l - 0.1
    return (below * np.interp(warmth, (-0.2, -0.12), (0, -3))).clip(-2, 0)


def _add_place(form: np.ndarray, seen: Magnitudes) -> None:
    _add(form, MODULUS, seen.modulus.sd**-2.0, seen.modulus.mean)
    _add(form, AV, seen.av.sd**-2.0, seen.av.mean)


def _add(form: np.ndarray, unknown: int, precision: np.ndarray, value: np.ndarray) -> None:
    form[unknown, unknown] += precision
    form[unknown, DATA] += precision * value
    form[DATA, unknown] += precision * value
    form[DATA, DATA] += precision * value**2


def _first_state(bands: Passbands, seen: Magnitudes, av: np.ndarray, others: Likelihood) -> np.ndarray:
    """The Teff of the dwarf that best fits the colours and any other measurements, and L by the distance."""
    clear = bands(DWARFS, 0.0)
    reddening = (bands(DWARFS, 1.0) - clear).mean(axis=1, keepdims=True)
    weights, values = seen.weights, np.nan_to_num(seen.values) - reddening * av
    dimmed = weights * bands.dimming
    # Rows are the dwarfs. The modulus that suits each one best is taken out.
    total = dimmed.sum(axis=0) + 1e-9
    modulus = ((dimmed * values).sum(axis=0) - clear.T @ dimmed) / total
    chi2 = (clear**2).T @ weights - 2 * clear.T @ (weights * values) - modulus**2 * total
    chi2 += (DWARFS[:1].T - others.mean[0]) ** 2 / others.covariance[0, 0]
    best, stars = chi2.argmin(axis=0).clip(1, len(chi2) - 2), np.arange(len(av))
    cooler, here, hotter = (chi2[best + side, stars] for side in (-1, 0, 1))
    # The lowest point of the parabola through those three.
    between = ((cooler - hotter) / np.maximum(2 * (cooler + hotter - 2 * here), 1e-9)).clip(-1, 1)
    warmth = np.interp(best + between, np.arange(len(chi2)), _WARMTHS)
    brighter = np.where(seen.modulus.sd < 1, (seen.modulus.mean - modulus[best, stars]) / 2.5, 0)
    log_l = DWARFS[1, best] + brighter
    return np.stack(State(warmth, log_l, 0 * warmth, 0.2 * log_l))
