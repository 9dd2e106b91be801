"""One phase of one member as a Keras model of stock layers, for users.

The encoding and decoding are the network's own functions, traced into sub-models. Their constants so
become part of the config, and a saved copy needs no custom object.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from stelnet_tf.learning.layers import Tensor, dense_with, member_dense, named
from stelnet_tf.stars.mixture.bumps import BUMP_REACH, place_of
from stelnet_tf.stars.mixture.conditioning import INPUTS
from stelnet_tf.stars.mixture.network import FEATURES, Known, decode, encode, resolvable, shifted
from stelnet_tf.stars.quantities import PHASES
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import LikelihoodNetwork


def build_member(saved: SavedModel, phase: str, member: int) -> keras.Model:
    spec = saved.config.network
    assert isinstance(spec, LikelihoodNetwork)
    likelihood, given = keras.Input((INPUTS,), name="likelihood"), keras.Input((INPUTS,))
    trunk = encoded = keras.Model(given, encode(Known.of(given, axis=1), axis=1), name="encoding")(likelihood)
    for index in range(spec.depth):
        update = stock_hidden(trunk, saved, f"trunk_{index}", 0)
        trunk = layers.Add(name=f"residual_{index}")([trunk, update]) if index else update
    features = layers.Identity(name="features")(stock_hidden(trunk, saved, "head", member))
    raw = [likelihood, member_dense(features, saved, phase, member)]
    if spec.tuned:
        if spec.unfrozen:
            features = stock_hidden(trunk, saved, "shift_head", member)
        if spec.bumps:
            bumps = stock_bumps(saved.array("bumps.centres", (2, spec.bumps, 1)), FEATURES)(encoded)
            features = layers.Concatenate(name="with_bumps")([features, bumps])
        raw.append(member_dense(features, saved, "shift", member))
    return keras.Model(likelihood, named(_decoding(raw, phase)(raw)), name=f"{phase}_{member}")


def stock_hidden(inputs: Tensor, saved: SavedModel, name: str, member: int) -> Tensor:
    """A saved layer and then `smooth_relu`."""
    parts = [layers.Rescaling(1.5), layers.Activation("hard_silu"), layers.Rescaling(1 / 1.5)]
    return keras.Sequential(parts, name=f"{name}_activation")(member_dense(inputs, saved, name, member))


def stock_bumps(centres: np.ndarray, features: int) -> keras.Model:
    """As `bumps.bumps`, for features [stars, features]."""
    encoded = keras.Input((features,))
    squared: Tensor = 0.0
    for place, centre, reach in zip(place_of(encoded), centres, BUMP_REACH, strict=True):
        squared += dense_with(place, np.full_like(centre, 1 / reach), -centre / reach, trainable=False) ** 2
    return keras.Model(encoded, ops.relu(1 - squared) ** 3, name="bumps")


def mixture_outputs(phase: Any) -> dict[str, Tensor]:
    """From the Phase of either format's network."""
    return {
        "log_weight": phase.log_weight,
        "probit_age": phase.age,
        "probit_age_sd": ops.exp(phase.log_age_sd),
        "log_mass": phase.mass,
        "log_mass_sd": ops.exp(phase.log_mass_sd),
        "correlation": phase.correlation,
        "log_evidence": phase.log_evidence,
    }


def _decoding(like: list[Tensor], phase: str) -> keras.Model:
    inputs = [keras.Input(tensor.shape[1:]) for tensor in like]
    # The network's own functions take one member, with the stars last.
    likelihood, raw, *shift = (ops.expand_dims(ops.transpose(x), 0) for x in inputs)
    known = Known.of(likelihood)
    decoded = decode(raw, known)
    decoded = shifted([decoded] * 2, shift[0], known)[PHASES.index(phase)] if shift else decoded
    outputs = {
        name: ops.transpose(ops.squeeze(x, 0)) for name, x in mixture_outputs(resolvable(decoded)).items()
    }
    return keras.Model(inputs, outputs, name="decoding")
