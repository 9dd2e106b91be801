"""Magnitudes, a parallax and Av as one Gaussian likelihood of the star's state.

The magnitudes are made linear about their best fit, which Gauss-Newton steps find. The distance and Av are
then summed out, and can be had again from the state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stelnet_tf.kernels import LANES, kernel, packed
from stelnet_tf.stars.observables import BANDS
from stelnet_tf.stars.photometry.corrections import MBOL_SUN, WARMTH_RANGE, Corrections
from stelnet_tf.stars.photometry.place import cut_at_zero
from stelnet_tf.stars.state import BROAD_FORM, SIZE, Gaussian, Likelihood, State, sweep

COLOURS = {"bp_rp": ("gaia_bp", "gaia_rp")}
FREE_STEPS, MOST_STEPS = 3, 12
LONGEST_STRIDE = 0.08  # in log Teff
# The unknowns are the state, the distance modulus and Av. A form has one more row, for the data.
MODULUS, AV, DATA = SIZE, SIZE + 1, SIZE + 2
OF_STATE = np.ix_(*[[*range(SIZE), DATA]] * 2)
# Of log Teff, [Fe/H], log mass and Av, for their slopes. Mass and L both act through log g alone.
NUDGES = np.array([0.003, 0.04, 0.08, 0.04])
_WARMTHS = np.r_[np.linspace(-0.35, 0.2, 19), 0.28, 0.4, 0.55, 0.7]
DWARFS = np.stack(State(_WARMTHS, 5 * _WARMTHS, 0 * _WARMTHS, _WARMTHS))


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
    start = np.vstack([_nearest_dwarf(bands, seen, av, Likelihood.of(others)), av])
    form, uncut = _settled(bands, np.nan_to_num(seen.values), seen.weights, rest, start)
    _add_place(form, seen)

    # In place of the cut at zero, the Gaussian factor that gives Av the same moments.
    av, av_sd = cut_at_zero(uncut)
    precision = np.maximum(av_sd**-2 - uncut.sd**-2, 1e-9)
    _add(form, AV, precision, av + (av - uncut.mean) / uncut.sd**2 / precision)
    form = sweep(form, range(MODULUS, DATA))
    place = form[MODULUS:DATA]
    return form[OF_STATE], Place(place[:, DATA], -place[:, :SIZE], -place[:, MODULUS:DATA], np.stack(uncut))


def _settled(
    bands: Passbands,
    values: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    centre: np.ndarray,
) -> tuple[np.ndarray, Gaussian]:
    """The magnitudes' form about their best fit, given the `rest` of the form; and Av before its cut.

    `centre` holds the state and Av to start from. A star stops once its step is shorter than the nudges that
    gave the slopes. One that turns back after FREE_STEPS is overshooting, so its steps are halved.
    """
    stars = np.arange(centre.shape[1])
    forms, uncut = np.empty(rest.shape), np.empty((2, len(stars)))
    pace, before = np.ones(len(stars)), np.zeros((len(NUDGES), len(stars)))
    for step in range(MOST_STEPS):
        form = _linearised(bands, values.take(stars, -1), weights.take(stars, -1), centre)
        swept = sweep(form + (rest.take(stars, -1) if step else rest), range(DATA))
        dust = Gaussian(swept[AV, DATA], np.sqrt(-swept[AV, AV]))
        av = cut_at_zero(dust).mean
        state = swept[:SIZE, DATA] + swept[:SIZE, AV] / swept[AV, AV] * (av - dust.mean)
        state[0] = state[0].clip(*WARMTH_RANGE)
        move = np.vstack([state, av]) - centre
        nudges = np.stack([move[0], move[2], move[3] - move[1], move[4]]) / NUDGES[:, None]
        going = (pace * np.abs(nudges).max(axis=0) > 1) & (step < MOST_STEPS - 1)
        done = np.flatnonzero(~going)
        forms[..., stars[done]], uncut[:, stars[done]] = form.take(done, -1), np.take(dust, done, -1)
        if len(done) == len(stars):
            break
        if step >= FREE_STEPS:
            pace[(nudges * before).sum(axis=0) < 0] /= 2
        move *= pace
        move[0] = move[0].clip(-LONGEST_STRIDE, LONGEST_STRIDE)
        stars, centre, pace, before = (x.compress(going, -1) for x in (stars, centre + move, pace, nudges))
    return forms, Gaussian(*uncut)


def _add_place(form: np.ndarray, seen: Magnitudes) -> None:
    _add(form, MODULUS, seen.modulus.sd**-2.0, seen.modulus.mean)
    _add(form, AV, seen.av.sd**-2.0, seen.av.mean)


def _add(form: np.ndarray, unknown: int, precision: np.ndarray, value: np.ndarray) -> None:
    form[unknown, unknown] += precision
    form[unknown, DATA] += precision * value
    form[DATA, unknown] += precision * value
    form[DATA, DATA] += precision * value**2


def _nearest_dwarf(bands: Passbands, seen: Magnitudes, av: np.ndarray, others: Likelihood) -> np.ndarray:
    """A state to start from: the dwarf whose Teff best fits the colours and the other measurements."""
    clear = bands(DWARFS, 0.0)
    reddening = (bands(DWARFS, 1.0) - clear).mean(axis=1, keepdims=True)
    weights, values = seen.weights, np.nan_to_num(seen.values) - reddening * av
    dimmed = weights * bands.dimming
    chi2 = (clear**2).T @ weights - 2 * clear.T @ (weights * values)
    chi2 -= ((dimmed * values).sum(axis=0) - clear.T @ dimmed) ** 2 / (dimmed.sum(axis=0) + 1e-9)
    chi2 += (DWARFS[:1].T - others.mean[0]) ** 2 / others.covariance[0, 0]
    return DWARFS[:, chi2.argmin(axis=0)]


def _linearised(bands: Passbands, values: np.ndarray, weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """`centre` [SIZE + 1, stars] holds the state and Av about which the magnitudes are made linear."""
    points = np.repeat(centre.astype("f4")[:, None], 1 + len(NUDGES), axis=1)
    points[[0, 2, 3, 4], range(1, 1 + len(NUDGES))] += NUDGES[:, None].astype("f4")
    points = points.reshape(len(points), -1)
    found = bands.corrections(points[:SIZE], points[SIZE]).reshape(len(values), 1 + len(NUDGES), -1)
    dimming, values, weights, centre = (
        packed(x, "f8") for x in (bands.dimming[:, 0], values, weights, centre)
    )
    form = np.zeros((DATA + 1, DATA + 1, centre.shape[1]))
    _add_bands(form, found, dimming, values, weights, centre, np.empty((DATA + 1, LANES)))
    return form


@kernel
def _add_bands(
    form: np.ndarray,
    corrections: np.ndarray,
    dimming: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    design: np.ndarray,
) -> None:
    """`corrections` [bands, points, stars] are at the centre, and then after each of NUDGES."""
    for start in range(0, form.shape[2], LANES):
        end = min(start + LANES, form.shape[2])
        for band in range(len(values)):
            at, dimmed, weight = corrections[band], dimming[band], weights[band, start:end]
            for j in range(end - start):
                s = np.uintp(start + j)
                warmth, feh = (at[0, s] - at[1, s]) * (1 / NUDGES[0]), (at[0, s] - at[2, s]) * (1 / NUDGES[1])
                mass, dust = (at[0, s] - at[3, s]) * (1 / NUDGES[2]), (at[0, s] - at[4, s]) * (1 / NUDGES[3])
                design[0, j], design[1, j], design[2, j], design[3, j] = (
                    warmth,
                    -2.5 * dimmed - mass,
                    feh,
                    mass,
                )
                design[MODULUS, j], design[AV, j] = dimmed, dust
                straight = warmth * centre[0, s] + feh * centre[2, s] + mass * (centre[3, s] - centre[1, s])
                design[DATA, j] = (
                    values[band, s] - dimmed * MBOL_SUN + at[0, s] + straight + dust * centre[4, s]
                )
            for i in range(len(form)):
                for k in range(len(form)):
                    row, first, second = form[i, k, start:end], design[i], design[k]
                    for j in range(len(row)):
                        row[j] += weight[j] * (first[j] * second[j])
