"""Gauss-Newton steps to the state and Av that best fit a star's magnitudes.

A star stops once its step is shorter than the nudges that gave the slopes. One that turns back after
FREE_STEPS is overshooting, so its steps are halved.
"""

from typing import NamedTuple

import numpy as np

from stelnet_tf.kernels import LANES, clip, inlined, kernel, packed
from stelnet_tf.stars.photometry.corrections import MBOL_SUN, WARMTH_RANGE, Corrections
from stelnet_tf.stars.photometry.place import cut_moments
from stelnet_tf.stars.state import SIZE, Gaussian, sweep_some

FREE_STEPS, MOST_STEPS = 3, 12
LONGEST_STRIDE = 0.08  # in log Teff
# The unknowns are the state, the distance modulus and Av. A form has one more row, for the data.
MODULUS, AV, DATA = SIZE, SIZE + 1, SIZE + 2
# Of log Teff, [Fe/H], log mass and Av, for their slopes. Mass and L both act through log g alone.
NUDGES = (0.003, 0.04, 0.08, 0.04)
_MOVED, _NUDGED = (0, 2, 3, SIZE), (0, 2, 3, AV)  # their places in a centre, and among the unknowns
_OFFSETS = np.zeros((SIZE + 1, 1 + len(NUDGES), 1), "f4")
_OFFSETS[_MOVED, range(1, 1 + len(NUDGES)), 0] = NUDGES


class Fit(NamedTuple):
    """Arrays with all the stars last, but for `dimming`."""

    dimming: np.ndarray  # [bands]: by distance, so 1 for a magnitude and 0 for a colour
    values: np.ndarray
    weights: np.ndarray
    rest: np.ndarray  # the form of all else that is known
    centre: np.ndarray  # the state and Av, about which the magnitudes are made linear
    pace: np.ndarray
    last_step: np.ndarray  # in NUDGES
    form: np.ndarray  # of the magnitudes, about the last centre but one
    uncut_av: np.ndarray


def settled(
    corrections: Corrections, values: np.ndarray, weights: np.ndarray, rest: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, Gaussian]:
    """The magnitudes' form about their best fit, and Av before its cut. The arguments are as in Fit."""
    stars = np.arange(count := start.shape[1])
    given = (np.ravel(corrections.brightness), values, weights, rest, start.copy(), np.ones(count))
    blank = (np.zeros((len(NUDGES), count)), np.empty(rest.shape), np.empty((2, count)))
    fit, tiles = Fit(*(packed(x, "f8") for x in (*given, *blank))), np.zeros((3, DATA + 1, DATA + 1, LANES))
    for step in range(MOST_STEPS):
        points = (fit.centre.take(stars, 1).astype("f4")[:, None] + _OFFSETS).reshape(SIZE + 1, -1)
        found = corrections(points[:SIZE], points[SIZE]).reshape(len(values), 1 + len(NUDGES), len(stars))
        stars = stars[: _step(fit, found, stars, step >= FREE_STEPS, tiles)]
        if not len(stars):
            break
    return fit.form, Gaussian(*fit.uncut_av)


@kernel
def _step(fit: Fit, corrections: np.ndarray, stars: np.ndarray, damps: bool, tiles: np.ndarray) -> int:
    """Returns how many of the `stars` go on, and moves those to the front.

    `corrections` [bands, points, stars] are at the centre, and then after each of NUDGES.
    """
    form, whole, going = tiles[0], tiles[1], 0
    for start in range(0, len(stars), LANES):
        some = stars[start : start + LANES]
        _linearise(fit, corrections, start, some, form, tiles[2])
        for i in range(len(form)):
            for k in range(i + 1):
                own, rest, below, above = form[i, k], fit.rest[i, k], whole[i, k], whole[k, i]
                for j in range(len(some)):
                    below[j] = above[j] = own[j] + rest[np.uintp(some[j])]
        sweep_some(whole, 0, DATA, 0, len(some))
        for i in range(len(form)):
            for k in range(len(form)):
                own, kept = form[max(i, k), min(i, k)], fit.form[i, k]
                for j in range(len(some)):
                    kept[np.uintp(some[j])] = own[j]
        for j in range(len(some)):
            stars[going] = star = some[j]
            going += _moves(fit, whole, j, star, damps)
    return going


@inlined
def _linearise(
    fit: Fit,
    corrections: np.ndarray,
    start: int,
    stars: np.ndarray,
    form: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fills the lower triangle of `form`."""
    count, design, centre, weight = len(stars), spare[0], spare[1], spare[2, 0]
    for i in range(SIZE + 1):
        _gather(centre[i], fit.centre[i], stars)
    for band in range(len(fit.values)):
        here, dimmed, data = corrections[band, 0, start:], fit.dimming[band], design[DATA]
        _gather(weight, fit.weights[band], stars)
        _gather(data, fit.values[band], stars)
        for i in range(len(NUDGES)):
            slope, nudged, along = design[_NUDGED[i]], corrections[band, 1 + i, start:], centre[_MOVED[i]]
            per_step = 1 / NUDGES[i]
            for j in range(count):
                slope[j] = (here[j] - nudged[j]) * per_step
                data[j] += slope[j] * along[j]
        of_l, of_mass, of_modulus, log_l = design[1], design[3], design[MODULUS], centre[1]
        for j in range(count):
            of_l[j], of_modulus[j] = -2.5 * dimmed - of_mass[j], dimmed
            data[j] += here[j] - dimmed * MBOL_SUN - of_mass[j] * log_l[j]
        for i in range(len(form)):
            for k in range(i + 1):
                row, first, second = form[i, k], design[i], design[k]
                for j in range(count):
                    row[j] = (row[j] if band else 0.0) + weight[j] * first[j] * second[j]


@inlined
def _gather(row: np.ndarray, source: np.ndarray, stars: np.ndarray) -> None:
    for j in range(len(stars)):
        row[j] = source[np.uintp(stars[j])]


@inlined
def _moves(fit: Fit, swept: np.ndarray, j: int, star: int, damps: bool) -> bool:
    """Take the step of lane `j`, and say whether it was long enough to need another."""
    centre, uncut, variance = fit.centre, swept[AV, DATA, j], -swept[AV, AV, j]
    fit.uncut_av[0, star], fit.uncut_av[1, star] = uncut, np.sqrt(variance)
    av = cut_moments(uncut, np.sqrt(variance))[0]
    pull = (uncut - av) / variance
    warmth = (
        clip(swept[0, DATA, j] + swept[0, AV, j] * pull, WARMTH_RANGE[0], WARMTH_RANGE[1]) - centre[0, star]
    )
    log_l = swept[1, DATA, j] + swept[1, AV, j] * pull - centre[1, star]
    feh = swept[2, DATA, j] + swept[2, AV, j] * pull - centre[2, star]
    mass = swept[3, DATA, j] + swept[3, AV, j] * pull - centre[3, star]
    move, nudged = (
        (warmth, log_l, feh, mass, av - centre[SIZE, star]),
        (warmth, feh, mass - log_l, av - centre[SIZE, star]),
    )
    longest, onward, pace = 0.0, 0.0, fit.pace[star]
    for i in range(len(NUDGES)):
        length = nudged[i] / NUDGES[i]
        longest, onward = max(longest, pace * abs(length)), onward + length * fit.last_step[i, star]
        fit.last_step[i, star] = length
    if damps and onward < 0:
        pace = fit.pace[star] = pace / 2
    centre[0, star] += clip(pace * warmth, -LONGEST_STRIDE, LONGEST_STRIDE)
    for i in range(1, len(move)):
        centre[i, star] += pace * move[i]
    return longest > 1
