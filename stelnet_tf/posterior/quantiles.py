"""Quantiles of one-dimensional Gaussian mixtures, by Newton's method inside a shrinking bracket."""

import math
from typing import NamedTuple

import tensorflow as tf

from stelnet_tf.posterior.compiled import summed
from stelnet_tf.posterior.mixture import Array

FIRST_STEPS, FURTHER_STEPS = 3, 4
MAX_ROUNDS = 400
# A Newton step from this close in probability lands within about 1e-4 of the level.
CLOSE = 1.5e-3


class Gaussians(NamedTuple):
    """Arrays [components, ...], whose other axes broadcast against the points to evaluate."""

    weight: Array
    mean: Array
    sd: Array


class Search(NamedTuple):
    point: Array
    low: Array
    high: Array
    open: Array  # 1 until the point is final


def cdf_and_slope(gaussians: Gaussians, points: Array) -> tuple[Array, Array]:
    """The CDF, and the density to about 2%, which serves Newton's method and needs no exponential."""

    def terms(weight: Array, mean: Array, sharpness: Array) -> tuple[Array, Array]:
        distance = (points - mean) * sharpness
        bell = tf.maximum(1 - distance * distance / 16, 0.0)
        for _ in range(4):
            bell *= bell
        return weight * tf.math.erf(distance), weight * sharpness * bell

    erf, bell = summed(terms, gaussians.weight, gaussians.mean, 0.5**0.5 / gaussians.sd)
    return 0.5 + 0.5 * erf, bell * (1.023 / math.sqrt(math.pi))


def begin(gaussians: Gaussians, levels: Array) -> Search:
    """Start from one Gaussian of the same moments. Cantelli's inequality gives the bracket."""
    weight, mean, sd = gaussians
    centre = tf.reduce_sum(weight * mean, 0)
    spread = tf.sqrt(tf.reduce_sum(weight * (sd**2 + (mean - centre) ** 2), 0))
    point = centre + spread * tf.math.ndtri(levels)
    odds = tf.sqrt(levels / (1 - levels))
    return Search(point, centre - 1.01 * spread / odds, centre + 1.01 * spread * odds, tf.ones_like(point))


def advance(gaussians: Gaussians, levels: Array, search: Search, steps: int, close: Array = CLOSE) -> Search:
    def step(point: Array, low: Array, high: Array, unfinished: Array) -> tuple[Array, ...]:
        cdf, slope = cdf_and_slope(gaussians, point)
        low, high = tf.where(cdf < levels, point, low), tf.where(cdf < levels, high, point)
        newton = point - (cdf - levels) / (slope + 1e-30)
        sound = (newton >= low) & (newton <= high)
        near = tf.abs(cdf - levels) < close
        # In a gap between modes, even a small miss can send Newton's step far.
        short = tf.abs(newton - point) * 50 < scale
        settled = (tf.abs(cdf - levels) < close / 15) | ~(high - low > 1e-6 * (1 + tf.abs(point)))
        moved = tf.where(sound, newton, (low + high) / 2)
        moved = tf.where((unfinished == 0) | (settled & ~(sound & short)), point, moved)
        return moved, low, high, tf.where(settled | (near & sound & short), 0.0, unfinished)

    scale = tf.reduce_sum(gaussians.weight * gaussians.sd, 0)
    return Search(*tf.while_loop(_unfinished, step, tuple(search), maximum_iterations=steps))


@tf.function(autograph=False, reduce_retracing=True)
def solve(gaussians: Gaussians, levels: Array) -> Array:
    """For arrays of any shape, with nothing to compile, and as closely in the tails as in the middle."""
    close = tf.maximum(1e-3 * tf.minimum(levels, 1 - levels), 2e-6)
    return advance(gaussians, levels, begin(gaussians, levels), 60, close).point


def quantiles(gaussians: Gaussians, levels: Array) -> Array:
    """For a chunk of stars on the last axis. The few that need more steps take them apart from the rest."""
    search = advance(gaussians, levels, begin(gaussians, levels), FIRST_STEPS)
    stars = search.point.shape[-1]
    few = max(stars // 8, 1)

    def finish_some(*fields: Array) -> tuple[Array, ...]:
        waiting = tf.reduce_max(tf.reshape(Search(*fields).open, (-1, stars)), 0) > 0
        chosen = tf.math.top_k(tf.cast(waiting, tf.float32), few).indices
        part = advance(
            Gaussians(*(tf.gather(array, chosen, axis=-1) for array in gaussians)),
            levels,
            Search(*(tf.gather(array, chosen, axis=-1) for array in fields)),
            FURTHER_STEPS,
        )
        place = tf.tensor_scatter_nd_update(tf.range(stars) + few, chosen[:, None], tf.range(few))
        merged = (tf.concat([new, old], -1) for new, old in zip(part, fields, strict=True))
        return tuple(tf.gather(array, place, axis=-1) for array in merged)

    return tf.while_loop(_unfinished, finish_some, tuple(search), maximum_iterations=MAX_ROUNDS)[0]


def _unfinished(*fields: Array) -> Array:
    return tf.reduce_max(Search(*fields).open) > 0
