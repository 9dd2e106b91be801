"""Absolute magnitudes from a small network that stands for the tables of bolometric corrections.

Keras trains it (see `training`). It runs here without Keras, and for only the bands that a table has.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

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
BLOCK = 4096  # stars, whose hidden layers fit in the cache


def features(state: np.ndarray, av: np.ndarray | float) -> np.ndarray:
    """[FEATURES, stars] from states [4, stars]."""
    warmth = np.clip(state[0], *WARMTH_RANGE)
    logg = np.clip(
        sum(float(x) * y for x, y in zip(slopes("logg"), state, strict=True) if x) + LOGG_SUN, *LOGG_RANGE
    )
    feh, av = np.clip(state[2], *FEH_RANGE), np.broadcast_to(np.clip(av, *AV_RANGE), warmth.shape)
    # Molecules make the colours of cool stars change fastest.
    cool, mild = (x / np.sqrt(x**2 + 0.02) for x in (warmth + 0.25, warmth - 0.1))
    return np.stack(
        [2 * warmth, 2 * cool, mild, (logg - 3) / 2, feh / 2, np.exp(feh * math.log(2)) - 1, av / 2],
        dtype="f4",
    )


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
        inputs, (*hidden_layers, last) = features(state, av)[None], self._dense
        corrections = np.empty((last.units, inputs.shape[2]), "f4")
        for start in range(0, inputs.shape[2], BLOCK):
            hidden = inputs[..., start : start + BLOCK]
            for index, layer in enumerate(hidden_layers):
                hidden = layer(hidden, Activation.SQUAREPLUS, residual=index > 0)
            corrections[:, start : start + BLOCK] = last(hidden)[0]
        return corrections

    @cached_property
    def _dense(self) -> list[Dense]:
        return [Dense(kernel[None], bias[None]) for kernel, bias in self.layers]
