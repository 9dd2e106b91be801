"""A model's own prior as a TensorFlow Probability distribution."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from stelnet_tf.stars.posterior.distribution import Base, age_bijector, tfb
from stelnet_tf.stars.posterior.mixture import LN10, Array, log_limits
from stelnet_tf.stars.posterior.population import Lifetimes, own_prior
from stelnet_tf.zoo.format.folder import SavedModel

MASSES = 4096


class LivingStars(Base):
    """A model's prior over [log10 age/yr, log10 mass/Msun]. Get one from `StellarModel.prior`.

    It is an IMF with uniform ages, cut where even the longest-lived track has ended.

    Examples:
        >>> model.prior.log_prob([9.66, 0.0])
    """

    def __init__(
        self,
        last_log_age: Array,
        log_mass_limits: tuple[float, float],
        age_limits: tuple[float, float],
        imf: tuple[float, float, float],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "LivingStars",
    ) -> None:
        """`last_log_age` is evenly spaced in log mass; `imf` is the break, then the slopes."""
        super().__init__(dict(locals()))
        self.last_log_age, self.log_mass_limits = last_log_age, log_mass_limits
        self.age_limits, self.imf = age_limits, imf

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        return {"last_log_age": tfp.util.ParameterProperties(event_ndims=1)}

    def birth_log_prob(self, x: Array) -> Array:
        """`log_prob` without its cuts: equal to it inside the support, and finite at any posterior draw.

        Args:
            x: Points [..., 2] of log10 age/yr and log10 mass/Msun.

        Returns:
            The natural logarithm [...] of the density per square dex.

        Examples:
            >>> model.prior.birth_log_prob(post.sample(100))
        """
        x = tf.cast(x, tf.float32)
        per_gyr = self._log_imf(x[..., 1]) - tf.math.log(tf.reduce_sum(self._mass_bins()[1]))
        return per_gyr + LN10 * (x[..., 0] - 9) + math.log(LN10)

    def age_log_prob(self, log_age: Array) -> Array:
        """The marginal density of log age.

        Args:
            log_age: A float32 tensor [...] of log10 age/yr.

        Returns:
            The natural logarithm [...] of the density per dex.

        Examples:
            >>> model.prior.age_log_prob(tf.constant([8.0, 9.0]))
        """
        log_mass, stars = self._mass_bins()
        alive = tf.cast(log_age[..., None] <= self._oldest(log_mass) + 1e-5, tf.float32)
        per_gyr = tf.reduce_sum(alive * stars / self._span_gyr(log_mass), -1) / tf.reduce_sum(stars)
        return tf.math.log(per_gyr * LN10) + LN10 * (log_age - 9)

    def _log_prob(self, x: Array) -> Array:
        log_age, log_mass = tf.unstack(tf.cast(x, tf.float32), 2, axis=-1)
        outside = (log_mass < self.log_mass_limits[0]) | (log_mass > self.log_mass_limits[1])
        outside |= (log_age < log_limits(self.age_limits)[0] - 2e-6) | (
            log_age > self._oldest(log_mass) + 2e-6
        )
        return tf.where(outside, -math.inf, self.birth_log_prob(x))

    def _sample_n(self, n: Array, seed: Any = None) -> Array:
        of_bin, in_bin, of_age = tf.unstack(
            tf.random.stateless_uniform((3, n), tfp.random.sanitize_seed(seed)), 3
        )
        centres, stars = self._mass_bins()
        passed = tf.cumsum(stars)
        chosen = tf.minimum(tf.searchsorted(passed, of_bin * passed[-1]), MASSES - 1)
        log_mass = tf.gather(centres, chosen) + (in_bin - 0.5) * 0.999 * (centres[1] - centres[0])
        age_gyr = self.age_limits[0] + 0.99999 * of_age * self._span_gyr(log_mass)
        return tf.stack([tf.math.log(age_gyr) / LN10 + 9, log_mass], -1)

    def _default_event_space_bijector(self) -> tfp.bijectors.Bijector:
        return tfb.Blockwise([age_bijector(self.age_limits), tfb.Sigmoid(*self.log_mass_limits)], [1, 1])

    def _log_imf(self, log_mass: Array) -> Array:
        """The natural log of the stars per unit log mass, 0 at the break."""
        above = log_mass - math.log10(self.imf[0])
        return LN10 * above * (1 - tf.where(above < 0, *self.imf[1:]))

    def _oldest(self, log_mass: Array) -> Array:
        last = _look_up(self.last_log_age, self.log_mass_limits, log_mass)
        return tf.minimum(last, log_limits(self.age_limits)[1])

    def _span_gyr(self, log_mass: Array) -> Array:
        return tf.maximum(tf.exp(LN10 * (self._oldest(log_mass) - 9)) - self.age_limits[0], 1e-9)

    def _mass_bins(self) -> tuple[Array, Array]:
        """Their centres, and the living stars in each."""
        edges, width = np.linspace(*self.log_mass_limits, MASSES + 1, retstep=True)
        centres = tf.constant(edges[1:] - width / 2, tf.float32)
        return centres, tf.exp(self._log_imf(centres)) * self._span_gyr(centres) * float(width)


def _look_up(table: Array, limits: tuple[float, float], points: Array) -> Array:
    """Linear interpolation in a table that is evenly spaced between `limits`, and constant past them."""
    last = table.shape[0] - 1
    place = tf.clip_by_value((points - limits[0]) * (last / (limits[1] - limits[0])), 0, last - 1e-3)
    index = tf.cast(tf.where(tf.math.is_nan(place), 0.0, place), tf.int32)
    below, above = tf.gather(table, index), tf.gather(table, index + 1)
    return below + (above - below) * (place - tf.cast(index, tf.float32))


def prior_of(saved: SavedModel) -> LivingStars:
    prior, lifetimes = own_prior(saved), Lifetimes.of(saved)
    imf = (prior.imf_break, *prior.imf_slopes)
    with tf.init_scope():
        return LivingStars(tf.constant(lifetimes.latest_end), lifetimes.log_mass_limits, prior.age_gyr, imf)
