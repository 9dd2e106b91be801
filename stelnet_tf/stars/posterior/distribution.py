"""The posterior as a TensorFlow Probability distribution."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from stelnet_tf.stars.posterior.mixture import LN10, Array, Limits, Mixture
from stelnet_tf.stars.posterior.tensors import to_coordinate, to_logarithm
from stelnet_tf.threads import require_own_threads

tfd, tfb = tfp.distributions, tfp.bijectors
NODES, NODE_SHARES = (x.astype("f4") for x in np.polynomial.hermite_e.hermegauss(24))


class Base(tfp.distributions.AutoCompositeTensorDistribution):
    """A float32 distribution whose constructor's arguments are its attributes."""

    EVENT: tuple[int, ...] = (2,)

    def __init__(self, arguments: dict[str, Any]) -> None:
        require_own_threads()
        parameters = {key: value for key, value in arguments.items() if key not in ("self", "__class__")}
        standard = {key: parameters[key] for key in ("validate_args", "allow_nan_stats", "name")}
        super().__init__(tf.float32, tfd.NOT_REPARAMETERIZED, parameters=parameters, **standard)

    def _event_shape(self) -> tf.TensorShape:
        return tf.TensorShape(self.EVENT)

    def _event_shape_tensor(self) -> Array:
        return tf.constant(self.EVENT, tf.int32)


class AgeMassGaussian(Base):
    """One component of a posterior, over [log10 age/yr, log10 mass/Msun].

    Args:
        loc: The means [..., 2] of the age coordinate and of log mass, in which it is Gaussian.
        scale: Their standard deviations [..., 2].
        correlation: Their correlation [...].
        age_limits: The range in Gyr of probit age, or None if the coordinate is log10 of years.

    Examples:
        >>> post.distribution.components_distribution.mean()  # shape [stars, components, 2]
    """

    def __init__(
        self,
        loc: Array,
        scale: Array,
        correlation: Array,
        age_limits: Limits,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "AgeMassGaussian",
    ) -> None:
        super().__init__(dict(locals()))
        self.loc, self.scale, self.correlation = map(tf.convert_to_tensor, (loc, scale, correlation))
        self.age_limits = age_limits

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        pair = tfp.util.ParameterProperties(event_ndims=1)
        return {"loc": pair, "scale": pair, "correlation": tfp.util.ParameterProperties()}

    def coordinate_log_prob(self, age: Array, log_mass: Array) -> Array:
        age = (age - self.loc[..., 0]) / self.scale[..., 0]
        mass = (log_mass - self.loc[..., 1]) / self.scale[..., 1]
        unexplained = 1 - self.correlation**2
        area = 2 * math.pi * self.scale[..., 0] * self.scale[..., 1] * tf.sqrt(unexplained)
        return -(age**2 + (mass - self.correlation * age) ** 2 / unexplained) / 2 - tf.math.log(area)

    def _log_prob(self, x: Array) -> Array:
        age, log_slope = to_coordinate(x[..., 0], self.age_limits)
        return self.coordinate_log_prob(age, x[..., 1]) + log_slope

    def _sample_n(self, n: Array, seed: Any = None) -> Array:
        shape = tf.concat([[2, n], self.batch_shape_tensor()], 0)
        along, across = tf.unstack(tf.random.stateless_normal(shape, tfp.random.sanitize_seed(seed)), 2)
        return self._event(along, self.correlation * along + tf.sqrt(1 - self.correlation**2) * across)

    def _event(self, age_sigmas: Array, mass_sigmas: Array) -> Array:
        age = to_logarithm(self.loc[..., 0] + self.scale[..., 0] * age_sigmas, self.age_limits)
        mass = self.loc[..., 1] + self.scale[..., 1] * mass_sigmas
        return tf.stack([tf.where(tf.math.is_nan(mass), mass, age), mass], -1)

    def _expected(self, function: Any) -> Array:
        """The mean of a function of the event along the ridge, where mass is at its mean for each age."""
        events = (self._event(node, self.correlation * node) for node in NODES)
        return sum(s * function(x) for s, x in zip(NODE_SHARES / NODE_SHARES.sum(), events, strict=True))

    def _mean(self) -> Array:
        return self._expected(tf.identity)

    def _covariance(self) -> Array:
        mean = self._mean()
        ridge = self._expected(lambda x: (x - mean)[..., None] * (x - mean)[..., None, :])
        across = self.scale[..., 1] ** 2 * (1 - self.correlation**2)
        return ridge + across[..., None, None] * tf.constant([[0.0, 0.0], [0.0, 1.0]])

    def _variance(self) -> Array:
        return tf.linalg.diag_part(self._covariance())

    def _default_event_space_bijector(self) -> tfp.bijectors.Bijector:
        return tfb.Blockwise([age_bijector(self.age_limits), tfb.Identity()], [1, 1])


class AgeMassPosterior(tfp.distributions.MixtureSameFamily):
    """The stars' posteriors as a mixture that samplers can use. Get one from `Posterior.distribution`.

    The batch is [stars] and the event is [log10 age/yr, log10 mass/Msun], in float32. `log_prob` is -inf
    outside the prior's ages, and has sound gradients.

    Examples:
        >>> draws = post.distribution.sample(1000, seed=(1, 2))  # shape [1000, stars, 2]
        >>> post.distribution.log_prob(draws)  # shape [1000, stars]
    """

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        return tfd.MixtureSameFamily.parameter_properties(dtype, num_classes)

    def _log_prob(self, x: Array) -> Array:
        x, components = tf.cast(x, tf.float32), self.components_distribution
        age, log_slope = to_coordinate(x[..., 0], components.age_limits)
        log_mass = tf.clip_by_value(x[..., 1], -1e6, 1e6)
        densities = components.coordinate_log_prob(age[..., None], log_mass[..., None])
        log_weight = tf.nn.log_softmax(self.mixture_distribution.logits_parameter())
        return tf.reduce_logsumexp(log_weight + densities, -1) + log_slope

    def _sample_n(self, n: Array, seed: Any = None) -> Array:
        # The base class would draw from every component, and keep one.
        first, second = tfp.random.split_seed(seed, salt="AgeMassPosterior")
        pick = component_picker(self.mixture_distribution.logits_parameter(), n, first)
        parts = self.components_distribution
        loc, scale = (tf.stack([pick(x[..., 0]), pick(x[..., 1])], -1) for x in (parts.loc, parts.scale))
        return AgeMassGaussian(loc, scale, pick(parts.correlation), parts.age_limits).sample(seed=second)

    def _default_event_space_bijector(self) -> tfp.bijectors.Bijector:
        return self.components_distribution.experimental_default_event_space_bijector()


def component_picker(logits: Array, n: Array, seed: Any) -> Any:
    """Draws n components. Returns a function that takes their values [n, ...] from [..., components]."""
    count, shape = tf.shape(logits)[-1], tf.concat([[n], tf.shape(logits)[:-1]], 0)
    passed = tf.cumsum(tf.reshape(tf.nn.softmax(logits), (-1, count)), -1)
    uniform = tf.random.stateless_uniform((tf.shape(passed)[0], n), seed) * passed[:, -1:]
    chosen = tf.minimum(tf.searchsorted(passed, uniform, side="right"), count - 1)
    index = tf.transpose(chosen) + count * tf.range(tf.shape(passed)[0])
    return lambda values: tf.reshape(tf.gather(tf.reshape(values, [-1]), index), shape)


def age_bijector(limits: Limits) -> tfp.bijectors.Bijector:
    """From the whole real line to log age."""
    if limits is None:
        return tfb.Identity()
    to_gyr = [tfb.Shift(limits[0]), tfb.Scale(limits[1] - limits[0]), tfb.NormalCDF()]
    return tfb.Chain([tfb.Shift(9.0), tfb.Scale(1 / LN10), tfb.Log(), *to_gyr])


def distribution_of(mixture: Mixture, age_limits: Limits) -> AgeMassPosterior:
    require_own_threads()
    members, count, stars = mixture.age.shape
    logits, age, mass, age_sd, mass_sd, correlation = (x.reshape(members * count, stars).T for x in mixture)
    with tf.init_scope():
        loc, scale = tf.stack([age, mass], -1), tf.stack([age_sd, mass_sd], -1)
        components = AgeMassGaussian(loc, scale, tf.constant(correlation), age_limits)
        return AgeMassPosterior(tfd.Categorical(tf.constant(logits)), components, name="AgeMassPosterior")
