"""The age coordinate of `mixture` again, in TensorFlow, where samplers need its gradients."""

import math

import tensorflow as tf

from stelnet_tf.stars.posterior.mixture import LEAST_SHARE, LN10, MOST_SHARE, Array, Limits, log_limits


def normal_cdf(x: Array) -> Array:
    return 0.5 * tf.math.erfc(-x * 0.5**0.5)


def normal_quantile(share: Array) -> Array:
    """Abramowitz and Stegun's 26.2.23, then a Newton step. XLA's own has no precision in the lower tail."""
    t = tf.sqrt(-2 * tf.math.log(tf.minimum(share, 1 - share)))
    size = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    )
    near = tf.stop_gradient(tf.where(share < 0.5, -size, size))
    return near - (normal_cdf(near) - share) * math.sqrt(2 * math.pi) * tf.exp(near**2 / 2)


def to_logarithm(coordinate: Array, limits: Limits) -> Array:
    """log10 of the age in years. Without limits, as for mass, the coordinate is the logarithm already."""
    if limits is None:
        return coordinate
    low, high = limits
    share = tf.clip_by_value(normal_cdf(coordinate), LEAST_SHARE, MOST_SHARE)
    return tf.math.log(low + (high - low) * share) / LN10 + 9


def to_coordinate(logarithm: Array, limits: Limits) -> tuple[Array, Array]:
    """The inverse of `to_logarithm`, and the log of its slope, which is -inf outside the limits."""
    if limits is None:
        return logarithm, tf.zeros_like(logarithm)
    low, high = limits
    inside = tf.clip_by_value(logarithm, *log_limits(limits))
    log_gyr = (inside - 9) * LN10
    share = tf.clip_by_value((tf.exp(log_gyr) - low) / (high - low), LEAST_SHARE, MOST_SHARE)
    probit = normal_quantile(share)
    log_slope = log_gyr + probit**2 / 2 + math.log(LN10 * math.sqrt(2 * math.pi) / (high - low))
    return probit, tf.where(tf.abs(logarithm - inside) > 2e-6, -math.inf, log_slope)
