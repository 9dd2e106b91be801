"""Absolute magnitudes from a small network that stands for the tables of bolometric corrections.

Keras trains it (see `training`). It runs here without Keras, and for only the bands that a table has.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stelnet_tf.kernels import HALF, ONE, clip, exp, f32, kernel, packed
from stelnet_tf.learning.architecture import Activation
from stelnet_tf.learning.dense import Dense
from stelnet_tf.stars.observables import BANDS, LOGG_SUN
from stelnet_tf.stars.state import LOG_TEFF_SUN, slopes
from stelnet_tf.zoo.format.folder import SavedModel

MBOL_SUN = 4.74
WIDTH, DEPTH, FEATURES = 64, 3, 7
LAYERS = (*(f"colours_{index}" for index in range(DEPTH)), "colours")
# The tables' limits. Past them in Teff and Av the magnitudes still change, so those are left a margin.
WARMTH_RANGE = (math.log10(2300) - LOG_TEFF_SUN, math.log10(200_000) - LOG_TEFF_SUN)
LOGG_RANGE, FEH_RANGE, AV_RANGE = (-1.0, 6.0), (-4.0, 0.75), (-1.0, 10.0)
BLOCK = 8192  # stars, whose last hidden layer fits in the cache
_OF_LOGG = tuple(slopes("logg").astype("f4"))


def features(state: np.ndarray, av: np.ndarray | float) -> np.ndarray:
    """[FEATURES, stars] from states [4, stars]."""
    found = np.empty((FEATURES, state.shape[1]), "f4")
    _features(packed(state), packed(np.broadcast_to(av, state.shape[1:])), found)
    return found


@kernel
def _features(state: np.ndarray, av: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(av)):
        warmth = clip(state[0, j], f32(WARMTH_RANGE[0]), f32(WARMTH_RANGE[1]))
        # Molecules make the colours of cool stars change fastest.
        cool, mild = warmth + f32(0.25), warmth - f32(0.1)
        out[0, j] = f32(2) * warmth
        out[1, j] = f32(2) * cool / np.sqrt(cool * cool + f32(0.02))
        out[2, j] = mild / np.sqrt(mild * mild + f32(0.02))
    for j in range(len(av)):
        logg = (
            f32(LOGG_SUN) + _OF_LOGG[0] * state[0, j] + _OF_LOGG[1] * state[1, j] + _OF_LOGG[3] * state[3, j]
        )
        out[3, j] = HALF * (clip(logg, f32(LOGG_RANGE[0]), f32(LOGG_RANGE[1])) - f32(3))
    for j in range(len(av)):
        feh = clip(state[2, j], f32(FEH_RANGE[0]), f32(FEH_RANGE[1]))
        out[4, j], out[5, j] = HALF * feh, exp(f32(math.log(2)) * feh) - ONE
        out[6, j] = HALF * clip(av[j], f32(AV_RANGE[0]), f32(AV_RANGE[1]))


@dataclass(frozen=True)
class Corrections:
    """A model's bolometric corrections, for each of BANDS or for sums of them."""

    layers: Sequence[tuple[np.ndarray, np.ndarray]]
    brightness: np.ndarray | float = 1.0  # how many times the bolometric magnitude each output holds

    @classmethod
    def of(cls, saved: SavedModel) -> Self:
        sizes = zip(LAYERS, (*[WIDTH] * DEPTH, len(BANDS)), (FEATURES, *[WIDTH] * DEPTH), strict=True)
        return cls(
            [
                (
                    saved.array(f"{name}.kernel", (1, units, inputs))[0],
                    saved.array(f"{name}.bias", (1, units, 1))[0],
                )
                for name, units, inputs in sizes
            ]
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls([(arrays[f"{name}.kernel"][0], arrays[f"{name}.bias"][0]) for name in LAYERS])

    def magnitudes(self, state: np.ndarray, av: np.ndarray | float = 0.0) -> np.ndarray:
        """Absolute magnitudes [bands, stars] of states [4, stars], dimmed by `av`."""
        return self.brightness * (MBOL_SUN - 2.5 * state[1]) - self(state, av)

    def __call__(self, state: np.ndarray, av: np.ndarray | float) -> np.ndarray:
        inputs, (hidden, last) = features(state, av)[None], self._dense
        corrections = np.empty((last.units, inputs.shape[2]), "f4")
        for start in range(0, inputs.shape[2], BLOCK):
            corrections[:, start : start + BLOCK] = last(hidden(inputs[..., start : start + BLOCK]))[0]
        return corrections

    @cached_property
    def _dense(self) -> tuple[Dense, Dense]:
        *hidden, last = ((weights[None], bias[None]) for weights, bias in self.layers)
        return Dense(hidden, Activation.SQUAREPLUS, [i > 0 for i in range(DEPTH)]), Dense([last])
