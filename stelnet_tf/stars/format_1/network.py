"""Networks that give the posterior: a Gaussian mixture over (probit age, log mass) for each phase.

Probit age is the normal quantile of the age's place in the prior's range. It keeps ages physical,
and makes the age of a star that the data say nothing about exactly one Gaussian.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from stelnet_tf.learning.architecture import Activation, Layer, Layers, residual_chain
from stelnet_tf.learning.ops import Tensor, ops_of
from stelnet_tf.stars.mixture.bumps import bumps
from stelnet_tf.stars.quantities import PHASES
from stelnet_tf.stars.tracks.observing import Observed
from stelnet_tf.zoo.format.stellar import MixtureNetwork

if TYPE_CHECKING:
    import keras

FEATURES = 18
LOG_TEFF_SUN, LOGG_SUN = math.log10(5772), 4.438
MASS_UNIT = 0.25  # dex per unit of output


class Phase(NamedTuple):
    """One phase's outputs: six of shape [members, components, stars], then five of [members, stars]."""

    log_weight: Tensor
    age: Tensor
    mass: Tensor
    log_age_sd: Tensor
    log_mass_sd: Tensor
    correlation: Tensor
    log_evidence: Tensor
    outlier_logit: Tensor  # no track of this phase passes within the error bars
    edge_logit: Tensor  # the star lies at a limit of the grid
    log_mean_weight: Tensor  # of the training stars observed like this one
    feh_pull: Tensor  # the mean of the true [Fe/H] less the measured, in error bars


PER_COMPONENT, PER_PHASE = 6, 5


def encode(observed: Observed, axis: int = -2) -> Tensor:
    """Network inputs, with the FEATURES on a new axis: by default [..., FEATURES, stars]."""
    ops = ops_of(observed.log_teff)
    log_teff, teff_err = observed.log_teff, observed.teff_rel_err
    log_l, log_l_err = observed.log_l, observed.log_l_err
    log_radius = log_l / 2 - 2 * (log_teff - LOG_TEFF_SUN)

    def optional(value: Tensor, error: Tensor, scale: float, low: float, high: float) -> list[Tensor]:
        # These all reach zero as the error grows, so "not measured" is the limit of "badly measured".
        absent = ops.isnan(value)
        trust = ops.where(absent, 0.0, scale**2 / (scale**2 + error**2))
        value = ops.where(absent, 0.0, ops.clip(value, low, high))
        return [trust * value / scale, 2 * trust, ops.where(absent, 0.0, -0.5 * ops.log(error))]

    metals = optional(observed.feh, observed.feh_err, 0.4, -2.5, 1.0)
    gravity = optional(
        observed.logg - LOGG_SUN + 2 * log_radius - 0.2 * log_l, observed.logg_err, 0.3, -1.5, 1.5
    )
    giant_branch = 3.715 - 0.018 * log_l - 0.009 * log_l**2 - 0.025 * metals[0]

    def zoom(offset: Tensor, width: float) -> Tensor:
        return 1.5 * offset * ops.rsqrt(offset**2 + width**2)

    features = [
        (log_teff - 3.8) * 4,
        (log_l - 1.5) / 2,
        # Magnified where the tracks crowd: cool stars, the giant branch, the clump and the dwarfs.
        zoom(log_teff - 3.75, 0.1),
        zoom(log_teff - giant_branch, 0.04),
        zoom(log_l - 1.75, 0.3),
        zoom(log_l - 0.3, 0.7),
        zoom(log_radius - 0.2 * log_l, 0.25),
        ops.log(teff_err / 0.018),
        ops.log(log_l_err / 0.04),
        zoom(teff_err, 0.04),
        zoom(log_l_err, 0.1),
        zoom(metals[0], 0.7),
        *metals,
        *gravity,
    ]
    return ops.stack(features, axis=axis)


def components(spec: MixtureNetwork) -> dict[str, int]:
    return dict(zip(PHASES, (spec.pre_components, spec.post_components), strict=True))


def hidden_layers(spec: MixtureNetwork, layers: Layers, features: Tensor, indices: range) -> Tensor:
    chain = residual_chain("hidden", indices, spec.depth**-0.5)
    return layers.dense(chain, features, spec.width, Activation.SMOOTH_RELU)


def architecture(spec: MixtureNetwork, layers: Layers, inputs: Tensor) -> dict[str, Tensor]:
    """Encoded inputs to each phase's raw outputs. The two phases share their feature layers."""
    features = hidden_layers(spec, layers, inputs, range(spec.depth))
    if spec.bumps:
        features = ops_of(inputs).concatenate([features, bumps(layers, inputs, spec.bumps)], axis=1)
    return {
        phase: layers.dense([Layer(phase, 0.1)], features, PER_COMPONENT * count + PER_PHASE)
        for phase, count in components(spec).items()
    }


def build_network(spec: MixtureNetwork) -> "keras.Model":
    from stelnet_tf.learning.layers import keras_network

    return keras_network(partial(architecture, spec), spec.members, FEATURES)


def decode(raw: Tensor) -> Phase:
    """From a phase's raw outputs, which lie along axis 1."""
    ops, count = ops_of(raw), (raw.shape[1] - PER_PHASE) // PER_COMPONENT
    # One split, since the gradients of many slices would each fill a whole tensor.
    cuts = [count * (i + 1) for i in range(PER_COMPONENT)]
    logit, age, mass, age_sd, mass_sd, slant, rest = ops.split(raw, cuts, axis=1)
    *logarithms, feh_pull = ops.unstack(rest, axis=1)
    return Phase(
        ops.log_softmax(logit, axis=1),
        age,
        MASS_UNIT * mass,
        ops.clip(age_sd - 1.5, -7.0, 1.0),
        ops.clip(mass_sd - 3.0, -7.0, 1.0),
        0.9995 * ops.tanh(slant),
        *[*(4 * x for x in logarithms), feh_pull],
    )
