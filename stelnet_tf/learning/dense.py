"""Saved networks on the CPU, with no TensorFlow.

The matrix product is a loop of our own because it takes the bias, the activation and the residual in the same
pass, and because BLAS rounds a row differently according to its place in the table.
"""

from collections.abc import Callable
from typing import Self

import numpy as np

from stelnet_tf.kernels import HALF, ONE, ZERO, Rows, clip, f32, inlined, kernel, load, packed, scratch, store
from stelnet_tf.learning.architecture import Activation
from stelnet_tf.zoo.format.folder import SavedModel

ROWS, BLOCK = 128, 4  # a tile's rows; and the units, and the features, whose weights fit in the registers
_TILE = np.dtype([("at", "f4", (BLOCK, ROWS))], align=True)
_RELU, _SMOOTH_RELU, _SQUAREPLUS = (int(Activation[name]) for name in ("RELU", "SMOOTH_RELU", "SQUAREPLUS"))


class Dense:
    """A layer, from weights [members, units, features] and biases [members, units, 1]."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        self.members, self.units, self.features = weights.shape
        groups, depth = (-(-size // BLOCK) for size in weights.shape[1:])
        padded = np.zeros((self.members, groups * BLOCK, depth * BLOCK), "f4")
        self._bias = np.zeros(padded.shape[:2], "f4")
        padded[:, : self.units, : self.features], self._bias[:, : self.units] = weights, bias[..., 0]
        blocks = padded.reshape(self.members, groups, BLOCK, depth, BLOCK).swapaxes(2, 3)
        self._weights = packed(blocks.reshape(*blocks.shape[:3], BLOCK**2))

    @classmethod
    def of(cls, saved: SavedModel, name: str, members: int, units: int, features: int) -> Self:
        return cls(
            saved.array(f"{name}.kernel", (members, units, features)),
            saved.array(f"{name}.bias", (members, units, 1)),
        )

    def __call__(
        self, inputs: np.ndarray, activation: Activation = Activation.NONE, residual: bool = False
    ) -> np.ndarray:
        """[members, units, rows] from [members or 1, features, rows]."""
        members, features, rows = inputs.shape
        if members not in (1, self.members) or features != self.features or residual * self.units > features:
            raise ValueError(f"The layer cannot take inputs of shape {inputs.shape}.")
        outputs = np.empty((self.members, self.units, rows), "f4")
        tiles = scratch(_TILE, self._weights.shape[2] + 1)
        _apply(self._weights, self._bias, packed(inputs), int(activation), residual, tiles, outputs)
        return outputs


class SavedLayers:
    """The `architecture.Layers` of a saved model, for NumPy arrays."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._layers: dict[str, Dense] = {}

    def dense(
        self,
        name: str,
        inputs: np.ndarray,
        units: int,
        activation: Activation = Activation.NONE,
        *,
        gain: float = 1.0,
        members: int = 0,
        residual: bool = False,
    ) -> np.ndarray:
        if name not in self._layers:
            self._layers[name] = Dense.of(self._saved, name, members or len(inputs), units, inputs.shape[1])
        return self._layers[name](inputs, activation, residual)

    def fixed(self, name: str, inputs: np.ndarray, shape: tuple[int, ...], function: Callable) -> np.ndarray:
        return function(inputs, packed(self._saved.array(name, shape)))


@kernel
def _apply(
    weights: np.ndarray,
    bias: np.ndarray,
    inputs: np.ndarray,
    activation: int,
    residual: bool,
    tiles: np.ndarray,
    out: np.ndarray,
) -> None:
    """The last of the tiles holds the sums of BLOCK units, and the others hold the inputs."""
    (members, units, rows), sums = out.shape, tiles[-1]
    for start in range(0, rows, ROWS):
        width = min(ROWS, (rows - start + 31) // 32 * 32)  # so that a lone star does not pay for a whole tile
        for member in range(members):
            for feature in range(inputs.shape[1] if member < len(inputs) else 0):
                load(tiles[feature // BLOCK].at[feature % BLOCK], inputs[member, feature], start)
            for group in range(weights.shape[1]):
                for i in range(BLOCK):
                    value = bias[member, BLOCK * group + i]
                    for j in range(width):
                        sums.at[i, j] = value
                blocks = weights[member, group]
                for block in range(len(blocks)):
                    _add_product(blocks[block], tiles[block], sums, width)
                for i in range(min(units - BLOCK * group, BLOCK)):
                    row, given = sums.at[i], tiles[group if residual else 0].at[i]
                    for j in range(width):
                        row[j] = _activated(row[j], activation) + (given[j] if residual else ZERO)
                    store(row, out[member, BLOCK * group + i], start)


@inlined
def _add_product(block: np.ndarray, tile: Rows, sums: Rows, width: int) -> None:
    a, b = (block[0], block[1], block[2], block[3]), (block[4], block[5], block[6], block[7])
    c, d = (block[8], block[9], block[10], block[11]), (block[12], block[13], block[14], block[15])
    for j in range(width):
        p, q, r, s = tile.at[0, j], tile.at[1, j], tile.at[2, j], tile.at[3, j]
        sums.at[0, j] = sums.at[0, j] + a[0] * p + a[1] * q + a[2] * r + a[3] * s
        sums.at[1, j] = sums.at[1, j] + b[0] * p + b[1] * q + b[2] * r + b[3] * s
        sums.at[2, j] = sums.at[2, j] + c[0] * p + c[1] * q + c[2] * r + c[3] * s
        sums.at[3, j] = sums.at[3, j] + d[0] * p + d[1] * q + d[2] * r + d[3] * s


@inlined
def _activated(x: float, activation: int) -> float:
    if activation == _SMOOTH_RELU:
        return x * clip(f32(0.25) * x + HALF, ZERO, ONE)
    if activation == _SQUAREPLUS:
        return x + np.sqrt(x * x + ONE)
    return ZERO if activation == _RELU and x < 0 else x
