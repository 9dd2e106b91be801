"""The posterior of one quantity alone."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy.special import ndtr

from stelnet_tf.stars.posterior.distribution import (
    NODE_SHARES,
    NODES,
    AgeMassPosterior,
    Base,
    age_bijector,
    component_picker,
    tfb,
    tfd,
)
from stelnet_tf.stars.posterior.mixture import LN10, Array, Limits, log_limits
from stelnet_tf.stars.posterior.tensors import normal_cdf, normal_quantile, to_coordinate, to_logarithm
from stelnet_tf.stars.posterior.values import shallow
from stelnet_tf.stars.state import Gaussian

# Each quantity's place in the event, and the logarithm of its unit unless it is a logarithm itself.
AXES = {"age_gyr": (0, 9.0), "log_age": (0, None), "mass": (1, 0.0), "log_mass": (1, None)}


class Marginal(Base):
    """The posterior of one quantity, with batch [stars]. Get one from `Posterior.marginal`.

    Args:
        logits: The log weights [..., components] of a Gaussian mixture.
        loc: Its means [..., components], in the coordinate of `age_limits`.
        scale: Its standard deviations [..., components].
        age_limits: The range in Gyr of probit age, or None if the coordinate is a logarithm.
        log_unit: log10 of the values' unit (9 for Gyr, 0 for Msun), or None if they are logarithms.

    Examples:
        >>> post.marginal("mass").quantile([[0.05], [0.95]])  # shape [2, stars], in Msun
    """

    EVENT = ()

    def __init__(
        self,
        logits: Array,
        loc: Array,
        scale: Array,
        age_limits: Limits,
        log_unit: float | None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Marginal",
    ) -> None:
        super().__init__(dict(locals()))
        self.logits, self.loc, self.scale = logits, loc, scale
        self.age_limits, self.log_unit = age_limits, log_unit

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        return dict.fromkeys(("logits", "loc", "scale"), tfp.util.ParameterProperties(event_ndims=1))

    def _gaussians(self) -> Any:
        return tfd.MixtureSameFamily(tfd.Categorical(self.logits), tfd.Normal(self.loc, self.scale))

    def _value(self, coordinate: Array) -> Array:
        logarithm = tf.where(
            tf.math.is_nan(coordinate), coordinate, to_logarithm(coordinate, self.age_limits)
        )
        return logarithm if self.log_unit is None else tf.exp(LN10 * (logarithm - self.log_unit))

    def _logarithm(self, value: Array) -> tuple[Array, Array]:
        """With the log of its slope."""
        value = tf.cast(value, tf.float32)
        if self.log_unit is None:
            return value, tf.zeros_like(value)
        natural = tf.math.log(tf.maximum(value, 1e-30))
        return natural / LN10 + self.log_unit, tf.where(value > 0, -natural - math.log(LN10), -math.inf)

    def _log_prob(self, value: Array) -> Array:
        logarithm, first_slope = self._logarithm(value)
        coordinate, second_slope = to_coordinate(logarithm, self.age_limits)
        return self._gaussians().log_prob(coordinate) + first_slope + second_slope

    def _cdf(self, value: Array) -> Array:
        logarithm = self._logarithm(value)[0]
        cdf = tf.minimum(self._gaussians().cdf(to_coordinate(logarithm, self.age_limits)[0]), 1.0)
        low, high = log_limits(self.age_limits) if self.age_limits else (-math.inf, math.inf)
        outside = ((logarithm <= low) | (logarithm >= high)) & ~tf.math.is_nan(cdf)
        return tf.where(outside, tf.cast(logarithm >= high, tf.float32), cdf)

    def _quantile(self, value: Array) -> Array:
        value = tf.cast(value, tf.float32)
        levels = tf.clip_by_value(value, 1e-6, 1 - 1e-6)
        found = _solved(tf.nn.softmax(self.logits), self.loc, self.scale, levels)
        found = tf.ensure_shape(found, tf.broadcast_static_shape(value.shape, self.batch_shape))
        return tf.where((value >= 0) & (value <= 1), self._value(found), math.nan)

    def _sample_n(self, n: Array, seed: Any = None) -> Array:
        first, second = tfp.random.split_seed(seed, salt="Marginal")
        pick = component_picker(self.logits, n, first)
        return self._value(tfd.Normal(pick(self.loc), pick(self.scale)).sample(seed=second))

    def _expected(self, function: Any) -> Array:
        values = function(self._value(self.loc[..., None] + self.scale[..., None] * NODES))
        shares = tf.nn.softmax(self.logits)[..., None] * (NODE_SHARES / NODE_SHARES.sum())
        return tf.reduce_sum(shares * values, (-2, -1))

    def _mean(self) -> Array:
        return self._expected(tf.identity)

    def _variance(self) -> Array:
        mean = self._mean()[..., None, None]
        return self._expected(lambda value: (value - mean) ** 2)

    def _default_event_space_bijector(self) -> tfp.bijectors.Bijector:
        linear = [] if self.log_unit is None else [tfb.Exp(), tfb.Scale(LN10), tfb.Shift(-self.log_unit)]
        return tfb.Chain([*linear, age_bijector(self.age_limits)])


@tf.function(autograph=False, input_signature=[tf.TensorSpec(None)] * 4)
def _solved(weight: Array, mean: Array, sd: Array, levels: Array) -> Array:
    """The quantiles [...] of mixtures [..., components], which users can differentiate and compile."""

    def cdf(points: Array) -> Array:
        return tf.reduce_sum(weight * normal_cdf((points[..., None] - mean) / sd), -1)

    # The mixture's quantile lies among those of its components.
    own = mean + sd * normal_quantile(levels)[..., None]
    low, high = (tf.stop_gradient(x) for x in (tf.reduce_min(own - sd, -1), tf.reduce_max(own + sd, -1)))
    found = tfp.math.find_root_chandrupatla(
        lambda x: tf.stop_gradient((cdf(x) - levels) / tf.minimum(levels, 1 - levels)),
        low,
        high,
        position_tolerance=1e-6,
        value_tolerance=2e-5,
    )
    root = tf.stop_gradient(found.estimated_root)
    density = tf.reduce_sum(weight / sd * tf.exp(-(((root[..., None] - mean) / sd) ** 2) / 2), -1)
    step = (levels - cdf(root)) * math.sqrt(2 * math.pi) / tf.stop_gradient(density + 1e-20)
    return root + (step - tf.stop_gradient(step))


def extinction_of(dust: Marginal, uncut_av: Gaussian) -> tfd.Distribution:
    """The posterior of Av, from that of its coordinate. This is `values.value_of` as a bijector."""
    mean, sd = (np.asarray(x, "f4") for x in shallow(uncut_av))
    steps = [
        tfb.Shift(mean),
        tfb.Scale(-sd),
        tfb.Invert(tfb.NormalCDF()),
        tfb.Scale(ndtr(mean / sd)),
        tfb.NormalCDF(),
    ]
    return tfd.TransformedDistribution(dust, tfb.Chain([*steps, tfb.Scale(-1.0)]), name="av")


def marginal_of(joint: AgeMassPosterior, quantity: str) -> Marginal:
    """Of one of AXES."""
    (axis, log_unit), parts = AXES[quantity], joint.components_distribution
    logits, limits = joint.mixture_distribution.logits_parameter(), None if axis else parts.age_limits
    return Marginal(logits, parts.loc[..., axis], parts.scale[..., axis], limits, log_unit, name=quantity)
