"""One phase of one member as a Keras model of stock layers, for users."""

import keras
from keras import layers, ops

from stelnet_tf.learning.layers import member_dense, named
from stelnet_tf.stars.format_1.inputs import FEH_SIGMAS
from stelnet_tf.stars.format_1.network import FEATURES, decode, encode
from stelnet_tf.stars.mixture.member import mixture_outputs, stock_bumps, stock_hidden
from stelnet_tf.stars.tracks.observing import ERROR_BARS, Observed
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import MixtureNetwork

INPUTS = ("teff", "teff_err", "log_l", "log_l_err", "feh", "feh_err", "logg", "logg_err")


def build_member(saved: SavedModel, phase: str, member: int) -> keras.Model:
    spec = saved.config.network
    assert isinstance(spec, MixtureNetwork)
    inputs = {name: keras.Input((), name=name) for name in INPUTS}
    features = encoded = _encoding(saved.config.valid_range["feh"])(inputs)
    for index in range(spec.depth):
        update = stock_hidden(features, saved, f"hidden_{index}", member)
        features = layers.Add(name=f"residual_{index}")([features, update]) if index else update
    if spec.bumps:
        bumps = stock_bumps(saved.array("bumps.centres", (2, spec.bumps, 1)), FEATURES)(encoded)
        features = layers.Concatenate(name="with_bumps")([features, bumps])
    raw = member_dense(layers.Identity(name="features")(features), saved, phase, member)
    return keras.Model(inputs, named(_decoding(raw.shape[1])(raw)), name=f"{phase}_{member}")


def _encoding(feh_range: tuple[float, float]) -> keras.Model:
    """The error bars are assumed and limited as in `predict`."""
    inputs = {name: keras.Input((), name=name) for name in INPUTS}
    given = inputs | {
        "log_teff": ops.log10(inputs["teff"]),
        "teff_rel_err": inputs["teff_err"] / inputs["teff"],
    }
    for bar in ERROR_BARS.values():
        error = given[bar.field]
        given[bar.field] = ops.clip(ops.where(ops.isnan(error), bar.assumed, error), bar.floor, bar.max)
    feh, margin = given["feh"], FEH_SIGMAS * given["feh_err"]
    low, high = feh_range[0] - margin, feh_range[1] + margin
    given["feh"] = ops.where(feh < low, low, ops.where(feh > high, high, feh))
    observed = Observed(**{name: given[name] for name in Observed._fields})
    return keras.Model(inputs, encode(observed, axis=1), name="encoding")


def _decoding(size: int) -> keras.Model:
    raw = keras.Input((size,))
    return keras.Model(raw, mixture_outputs(decode(raw)), name="decoding")
