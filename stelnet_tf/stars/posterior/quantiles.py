"""The CDF of one-dimensional Gaussian mixtures, and their quantiles by Newton's method inside a bracket."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stelnet_tf.kernels import (
    HALF,
    LANES,
    ONE,
    ZERO,
    Rows,
    clip,
    f32,
    inlined,
    kernel,
    load,
    log,
    normal_quantile,
    packed,
    polynomial,
    rows,
    scratch,
    store,
)

FIRST_STEPS, MAX_STEPS = 3, 75
# A Newton step from this close in probability lands within about 1e-4 of the level.
CLOSE = 3e-3
# Abramowitz and Stegun's 7.1.28: erfc(x) is this polynomial to the power -16, to within 3e-7.
_ERFC = tuple(f32([0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1]))
_ERFC_SLOPE = tuple(f32(16 * np.polyder(_ERFC)))
_BEND = f32(math.exp(-0.5) / math.sqrt(2 * math.pi))  # half a CDF's greatest curvature, at a sharpness of 1
_COMPONENT = rows("weight centre sharpness")  # the last is 1 / (sd sqrt 2)
_SEARCH = rows("centre typical variance bend point cdf slope low high open")


class Gaussians(NamedTuple):
    """Arrays [components, stars]."""

    weight: np.ndarray
    mean: np.ndarray
    sd: np.ndarray


def quantiles(gaussians: Gaussians, levels: Sequence[float]) -> np.ndarray:
    """[levels, stars]."""
    found = np.empty((len(levels), gaussians.mean.shape[1]), "f4")
    waiting = np.empty(found.shape[1], np.intp)
    _solve(*_given(gaussians), packed(levels), waiting, found)
    return found


def cdf(gaussians: Gaussians, points: np.ndarray) -> np.ndarray:
    """At points [points, stars]."""
    found = np.empty(points.shape, "f4")
    _evaluate(*_given(gaussians), packed(points), found)
    return found


def _given(gaussians: Gaussians) -> tuple[Gaussians, np.ndarray, np.ndarray]:
    return Gaussians(*map(packed, gaussians)), scratch(_COMPONENT, len(gaussians.mean)), scratch(_SEARCH)


@kernel
def _solve(
    gaussians: Gaussians,
    tile: np.ndarray,
    searches: np.ndarray,
    levels: np.ndarray,
    stars: np.ndarray,
    out: np.ndarray,
) -> None:
    """In turn -1, all the stars take the first steps. Those that need more start again, a level at a time."""
    state = searches[0]
    for turn in range(-1, len(out)):
        count = 0
        for star in range(len(stars)):
            stars[count] = star
            count += turn < 0 or np.isnan(out[turn, star])
        for start in range(0, count, LANES):
            some = stars[start : min(start + LANES, count)]
            if turn < 0:
                _load(gaussians, start, tile)
            else:
                _gather(gaussians, some, tile)
            _measure(tile, state)
            for row in range(0 if turn < 0 else turn, len(out) if turn < 0 else turn + 1):
                _search(tile, state, levels[row], len(some), FIRST_STEPS if turn < 0 else MAX_STEPS)
                for j in range(len(some)):
                    out[row, some[j]] = f32(np.nan) if turn < 0 and state.open[j] else state.point[j]


@kernel
def _evaluate(
    gaussians: Gaussians, tile: np.ndarray, searches: np.ndarray, points: np.ndarray, out: np.ndarray
) -> None:
    state = searches[0]
    for start in range(0, out.shape[1], LANES):
        _load(gaussians, start, tile)
        for row in range(len(out)):
            load(state.point, points[row], start)
            _add_up(tile, state)
            store(state.cdf, out[row], start)


@inlined
def _load(gaussians: Gaussians, start: int, tile: np.ndarray) -> None:
    weight, mean, sd = gaussians
    for k in range(len(tile)):
        part = tile[k]
        load(part.weight, weight[k], start)
        load(part.centre, mean[k], start)
        load(part.sharpness, sd[k], start)
        _prepare(part)


@inlined
def _gather(gaussians: Gaussians, stars: np.ndarray, tile: np.ndarray) -> None:
    weight, mean, sd = gaussians
    for k in range(len(tile)):
        part = tile[k]
        for j in range(len(stars)):
            star = np.uintp(stars[j])
            part.weight[j], part.centre[j], part.sharpness[j] = weight[k, star], mean[k, star], sd[k, star]
        _prepare(part)


@inlined
def _prepare(part: Rows) -> None:
    for j in range(LANES):
        part.weight[j] = ZERO if part.weight[j] < f32(1e-12) else part.weight[j]  # subnormal numbers are slow
        part.sharpness[j] = f32(0.5**0.5) / part.sharpness[j]


@inlined
def _add_up(tile: np.ndarray, state: Rows) -> None:
    """The CDF and its slope at each lane's point."""
    for j in range(LANES):
        state.cdf[j] = state.slope[j] = ZERO
    for k in range(len(tile)):
        part = tile[k]
        for j in range(LANES):
            distance = (state.point[j] - part.centre[j]) * part.sharpness[j]
            size = clip(abs(distance), ZERO, f32(4.2))
            root = ONE / polynomial(_ERFC, size)
            fourth = (root * root) * (root * root)
            tail = HALF * part.weight[j] * ((fourth * fourth) * (fourth * fourth))
            state.cdf[j] += tail if distance < 0 else part.weight[j] - tail
            state.slope[j] += tail * root * part.sharpness[j] * polynomial(_ERFC_SLOPE, size)


@inlined
def _measure(tile: np.ndarray, state: Rows) -> None:
    """The mean, a width that a far, light component does not inflate, one that it does, and the curvature."""
    for j in range(LANES):
        state.centre[j] = state.typical[j] = state.variance[j] = state.bend[j] = ZERO
    for k in range(len(tile)):
        part = tile[k]
        for j in range(LANES):
            state.centre[j] += part.weight[j] * part.centre[j]
    for k in range(len(tile)):
        part = tile[k]
        for j in range(LANES):
            weight, offset, squared = (
                part.weight[j],
                part.centre[j] - state.centre[j],
                part.sharpness[j] * part.sharpness[j],
            )
            square = HALF / squared + f32(1.3) * offset * offset
            state.typical[j] += weight * np.sqrt(square)
            state.variance[j] += weight * square
            state.bend[j] += _BEND * weight * squared


@inlined
def _search(tile: np.ndarray, state: Rows, level: float, lanes: int, steps: int) -> None:
    """Start from one Gaussian. Cantelli's inequality gives the bracket."""
    odds, sigmas = np.sqrt(level / (ONE - level)), normal_quantile(level)
    for j in range(LANES):
        centre, bound = state.centre[j], np.sqrt(state.variance[j])
        state.point[j] = centre + state.typical[j] * sigmas
        state.low[j], state.high[j] = centre - bound / odds, centre + bound * odds
        state.open[j] = ONE if j < lanes else ZERO
    for number in range(steps):
        _add_up(tile, state)
        # Newton's steps can leap to and fro inside the bracket, so every third one halves it instead.
        if not _step(state, level, number < FIRST_STEPS or number % 3 != 0):
            break


@inlined
def _step(state: Rows, level: float, may_leap: bool) -> int:
    """Returns how many lanes are still open."""
    unfinished, close = 0, clip(f32(0.02) * min(level, ONE - level), f32(2e-6), f32(CLOSE))
    for j in range(LANES):
        point, passed = state.point[j], clip(state.cdf[j], f32(1e-9), f32(1 - 1e-7))
        miss = abs(state.cdf[j] - level)
        low, high = point if passed < level else state.low[j], state.high[j] if passed < level else point
        # The CDF's logit is nearly straight, even in the tails.
        logit = log(level * (ONE - passed) / ((ONE - level) * passed))
        move = logit * passed * (ONE - passed) / state.slope[j]
        sound = (point + move >= low) & (point + move <= high)
        # In a gap between modes, or beside a narrow one, even a small miss can send Newton's step astray.
        last = sound & (miss < close) & (move * move * state.bend[j] < HALF * close)
        settled = (miss < f32(0.05) * close) | (not high - low > f32(1e-6) * (ONE + abs(point)))
        moved = point + move if sound & (last | may_leap) else HALF * (low + high)
        stays = (state.open[j] == 0) | (settled & (not last))
        state.point[j], state.low[j], state.high[j] = point if stays else moved, low, high
        state.open[j] = ZERO if settled | last else state.open[j]
        unfinished += state.open[j] > 0
    return unfinished
