"""A posterior under another prior, as a Gaussian mixture again.

Each component is multiplied by the ratio of the priors at quadrature nodes, and then stands as a few
Gaussians with the moments of its young, middle and old parts.
"""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from stelnet_tf.errors import StelnetError
from stelnet_tf.posterior.compiled import summed
from stelnet_tf.posterior.mixture import (
    LN10,
    NEGLIGIBLE,
    Array,
    Layout,
    Mixture,
    log_limits,
    to_coordinate,
    to_logarithm,
)
from stelnet_tf.posterior.population import Lifetimes, log_imf, look_up, own_prior
from stelnet_tf.posterior.prior_change import NARROWEST, Prior
from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.tracks.ages import to_probit

PARTS = 3
REACH = 20.0  # the nodes span a fall of exp(-REACH / 2) in a component's density
# The ZAMS age varies with [Fe/H], so a population's cut there is soft.
ZAMS_OFFSET, ZAMS_SOFTNESS = -0.05, 0.05


class Reweighting:
    def __init__(self, prior: Prior, saved: SavedModel, layout: Layout) -> None:
        self.prior, self.old, self.layout = prior, layout, layout
        if not prior.changes_density:
            return
        self.own, self.lifetimes = own_prior(saved), Lifetimes.of(saved)
        self.limits = prior.age_limits(self.own.age_gyr)
        self.weight_scale = 1.0
        if prior.weight:
            self._fit_limits_to_weight(prior.weight)
        self.layout = Layout(layout.pre * PARTS, self.limits)

    def __call__(self, mixture: Mixture) -> tuple[Mixture, Array]:
        """The new mixture, and how far [stars] it leans on the old one's tails."""
        if self.prior.phase:
            is_pre = np.arange(mixture.age.shape[1])[:, None] < self.old.pre
            wanted = is_pre == (self.prior.phase == "pre")
            mixture = _normalised(mixture._replace(log_weight=tf.where(wanted, mixture.log_weight, -math.inf)))
        if not self.prior.changes_density:
            return _floored(mixture), tf.zeros_like(mixture.age[0, 0])
        parts, strain = self._split(mixture)
        parts = _floored(_normalised(parts))
        return parts, tf.reduce_sum(tf.exp(parts.log_weight) * strain, (0, 1))

    def _split(self, mixture: Mixture) -> tuple[Mixture, Array]:
        age_nodes, mass_nodes = (64, 9) if self.prior.weight else (20, 3 if self.prior.slopes else 1)
        place, share = (x.astype("f4")[:, None, None, None] for x in np.polynomial.legendre.leggauss(age_nodes))
        across, across_share = np.polynomial.hermite_e.hermegauss(mass_nodes)
        across_share /= across_share.sum()

        # In each component's own sigmas: the allowed age nearest its centre, and the span around that.
        ends = np.where(np.equal(self.limits, self.own.age_gyr), (-9, 9), to_probit(self.limits, self.own.age_gyr))
        low, high = ((float(end) - mixture.age) / mixture.age_sd for end in ends)
        nearest = tf.minimum(tf.maximum(0.0, low), high)
        reach = tf.sqrt(nearest**2 + REACH) - tf.abs(nearest)
        low, high = tf.maximum(low, nearest - reach), tf.minimum(high, nearest + reach)
        sigmas = (low + high) / 2 + (high - low) / 2 * place

        log_age = to_logarithm(mixture.age + mixture.age_sd * sigmas, self.own.age_gyr)
        along = mixture.correlation * mixture.mass_sd * sigmas
        mass_sd = mixture.mass_sd * tf.sqrt(1 - mixture.correlation**2)
        weight = share * tf.exp((nearest**2 - sigmas**2) / 2) * self._after_zams(log_age, mixture.mass + along)
        ratios = [
            float(node_share) * self._ratio(log_age, mixture.mass + along + float(node) * mass_sd)
            for node, node_share in zip(across, across_share, strict=True)
        ]
        ratio = tf.add_n(ratios) + 1e-30
        first, second = (
            tf.add_n([float(node**power) * x for node, x in zip(across, ratios, strict=True)]) / ratio
            for power in (1, 2)
        )
        mass_variance = mass_sd**2 * (tf.maximum(second - first**2, 0.05) if mass_nodes > 1 else tf.ones_like(ratio))
        weight = weight * ratio + 1e-35

        age = to_coordinate(log_age, self.limits)[0]
        middle = age_nodes // 2
        mass = along + first * mass_sd
        total = tf.tensordot(tf.ones(age_nodes), weight, 1)
        passed = tf.tensordot(np.tri(age_nodes, dtype="f4") - np.eye(age_nodes, dtype="f4") / 2, weight, 1)
        size, age_mean, mass_mean, age_square, mass_square, product, strain = summed(
            _moments,
            weight / total,
            passed / total,
            age - age[middle],
            mass - mass[middle],
            mass_variance,
            sigmas**2 + first**2,
        )
        log_size = tf.math.log(size) + tf.math.log(total) + tf.math.log((high - low) / 2 + 1e-30) - nearest**2 / 2
        age_mean, mass_mean = age_mean / size, mass_mean / size
        # No part is narrower than the nodes can resolve.
        finest = tf.abs(age[middle] - age[middle - 1]) / 4 + 1e-4
        age_sd = tf.sqrt(tf.maximum(age_square / size - age_mean**2, finest**2))
        new_mass_sd = tf.sqrt(tf.maximum(mass_square / size - mass_mean**2, 1e-8))
        parts = Mixture(
            mixture.log_weight + log_size,
            age[middle] + age_mean,
            mixture.mass + mass[middle] + mass_mean,
            age_sd,
            new_mass_sd,
            tf.clip_by_value((product / size - age_mean * mass_mean) / (age_sd * new_mass_sd), -0.9995, 0.9995),
        )
        return Mixture(*map(_as_components, parts)), _as_components(strain / size)

    def _after_zams(self, log_age: Array, log_mass: Array) -> Array:
        """0 where a post-ZAMS Gaussian's tail reaches ages before the ZAMS, which a young prior would inflate."""
        zams = look_up(self.lifetimes.zams, self.lifetimes.log_mass_limits, log_mass) + ZAMS_OFFSET
        is_pre = np.arange(log_age.shape[-2])[:, None] < self.old.pre
        return tf.where(is_pre, 1.0, tf.sigmoid((log_age - zams) / ZAMS_SOFTNESS))

    def _ratio(self, log_age: Array, log_mass: Array) -> Array:
        """The new prior over the old, up to a constant."""
        log_ratio = -LN10 * (log_age - 9) if self.prior.flat_in_log_age else tf.zeros_like(log_age)
        log_mass = tf.clip_by_value(log_mass, *self.lifetimes.log_mass_limits)
        if self.prior.slopes:
            new, old = (log_imf(log_mass, self.own.imf_break, s) for s in (self.prior.slopes, self.own.imf_slopes))
            log_ratio += new - old
        if not self.prior.weight:
            return tf.exp(log_ratio)
        weight = tf.numpy_function(self._weight, [log_age, log_mass], tf.float32, stateful=False)
        return tf.exp(log_ratio) * tf.ensure_shape(weight, log_age.shape)

    def _weight(self, log_age: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
        weight = _evaluate(self.prior.weight, log_age, log_mass)
        return np.nan_to_num(weight / self.weight_scale).clip(0, 1e6).astype("f4")

    def _fit_limits_to_weight(self, function: Callable) -> None:
        """Check the user's function, and spend the nodes on the ages where it is not negligible."""
        log_age = np.linspace(*log_limits(self.limits), 4001)
        log_mass = np.linspace(*self.lifetimes.log_mass_limits, 400)
        weight = _evaluate(function, *np.meshgrid(log_age, log_mass))
        if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.max() > 0):
            raise StelnetError(
                "The prior's weight must be finite, never negative, and above zero somewhere. "
                "Return a density, not its logarithm, for ages in Gyr and masses in Msun."
            )
        self.weight_scale = weight.max()
        first, last = np.flatnonzero((weight > 1e-9 * weight.max(axis=1, keepdims=True)).any(axis=0))[[0, -1]]
        low = self.limits[0] if first == 0 else 10 ** (log_age[first - 1] - 9)
        high = self.limits[1] if last == len(log_age) - 1 else 10 ** (log_age[last + 1] - 9)
        if high > low * NARROWEST:
            self.limits = float(low), float(high)


def _evaluate(function: Callable | None, log_age: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
    assert function
    age_gyr, mass = 10 ** (log_age.ravel().astype(float) - 9), 10 ** log_mass.ravel().astype(float)
    return np.broadcast_to(np.asarray(function(age_gyr, mass), float), mass.shape).reshape(log_age.shape)


def _moments(
    weight: Array, passed: Array, age: Array, mass: Array, mass_variance: Array, strain: Array
) -> tuple[Array, ...]:
    """One node's terms [PARTS, ...]. Parts overlap, so that their sum has no steps."""
    centres = np.arange(PARTS, dtype="f4")[:, None, None, None]
    place = tf.clip_by_value(PARTS * passed - 0.5, 0, PARTS - 1)
    weight *= tf.maximum(1 - tf.abs(place - centres), 1e-6)
    return tuple(weight * x for x in (1.0, age, mass, age**2, mass**2 + mass_variance, age * mass, strain))


def _as_components(parts: Array) -> Array:
    """[members, components x PARTS, stars], with each component's parts side by side."""
    _, members, _, stars = parts.shape
    return tf.reshape(tf.transpose(parts, (1, 2, 0, 3)), (members, -1, stars))


def _normalised(mixture: Mixture) -> Mixture:
    """Each member keeps its equal share, so that one member's heavy tail cannot take over."""
    log_weight = tf.nn.log_softmax(mixture.log_weight, axis=1) - math.log(mixture.age.shape[0])
    return mixture._replace(log_weight=log_weight)


def _floored(mixture: Mixture) -> Mixture:
    return mixture._replace(log_weight=tf.maximum(mixture.log_weight, NEGLIGIBLE))
