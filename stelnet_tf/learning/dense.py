"""Saved networks on the CPU, with no TensorFlow.

The matrix product is a loop of our own for two reasons. A tile of rows stays in the cache through a whole
chain of layers, and BLAS would round a row differently according to its place in the table.
"""

from collections.abc import Callable, Sequence

import numpy as np

from stelnet_tf.kernels import HALF, ONE, ZERO, Rows, clip, f32, inlined, kernel, load, packed, scratch, store
from stelnet_tf.learning.architecture import Activation, Layer
from stelnet_tf.zoo.format.folder import SavedModel

ROWS, BLOCK = 128, 4  # a tile's rows; and the units, and the features, whose weights fit in the registers
_TILE = np.dtype([("at", "f4", (BLOCK, ROWS))], align=True)
_RELU, _SMOOTH_RELU, _SQUAREPLUS = (int(Activation[name]) for name in ("RELU", "SMOOTH_RELU", "SQUAREPLUS"))


class Dense:
    """Layers of one width, each from weights [members, units, features] and biases [members, units, 1]."""

    def __init__(
        self,
        layers: Sequence[tuple[np.ndarray, np.ndarray]],
        activation: Activation = Activation.NONE,
        residual: Sequence[bool] = (False,),
    ) -> None:
        self.members, self.units, self.features = layers[0][0].shape
        self._activation, self._residual = int(activation), np.array(residual, bool).reshape(len(layers))
        self._depths = np.array([-(-weights.shape[2] // BLOCK) for weights, _ in layers])
        groups = -(-self.units // BLOCK)
        self._tiles = max(groups, *self._depths.tolist())
        padded = np.zeros((self.members, len(layers), groups * BLOCK, self._depths.max() * BLOCK), "f4")
        self._bias = np.zeros(padded.shape[:3], "f4")
        for i, (weights, bias) in enumerate(layers):
            padded[:, i, : self.units, : weights.shape[2]], self._bias[:, i, : self.units] = (
                weights,
                bias[..., 0],
            )
        blocks = padded.reshape(*padded.shape[:2], groups, BLOCK, -1, BLOCK).swapaxes(3, 4)
        self._weights = packed(blocks.reshape(*blocks.shape[:4], BLOCK**2))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """[members, units, rows] from [members or 1, features, rows]."""
        members, features, rows = inputs.shape
        if members not in (1, self.members) or features != self.features:
            raise ValueError(f"The layers cannot take inputs of shape {inputs.shape}.")
        outputs = np.empty((self.members, self.units, rows), "f4")
        tiles = scratch(_TILE, 3 * self._tiles).reshape(3, -1)
        _apply(
            self._weights,
            self._bias,
            self._depths,
            self._residual,
            self._activation,
            packed(inputs),
            tiles,
            outputs,
        )
        return outputs


class SavedLayers:
    """The `architecture.Layers` of a saved model, for NumPy arrays."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._chains: dict[str, Dense] = {}

    def dense(
        self,
        chain: Sequence[Layer],
        inputs: np.ndarray,
        units: int,
        activation: Activation = Activation.NONE,
        members: int = 0,
    ) -> np.ndarray:
        if (key := chain[0].name) not in self._chains:
            array, shape = self._saved.array, (members or len(inputs), units)
            layers = [
                (
                    array(f"{name}.kernel", (*shape, units if i else inputs.shape[1])),
                    array(f"{name}.bias", (*shape, 1)),
                )
                for i, (name, _, _) in enumerate(chain)
            ]
            self._chains[key] = Dense(layers, activation, [layer.residual for layer in chain])
        return self._chains[key](inputs)

    def fixed(self, name: str, inputs: np.ndarray, shape: tuple[int, ...], function: Callable) -> np.ndarray:
        return function(inputs, packed(self._saved.array(name, shape)))


@kernel
def _apply(
    weights: np.ndarray,
    bias: np.ndarray,
    depths: np.ndarray,
    residual: np.ndarray,
    activation: int,
    inputs: np.ndarray,
    tiles: np.ndarray,
    out: np.ndarray,
) -> None:
    """The first row of `tiles` holds the inputs. The layers write to the other two in turn."""
    members, units, rows = out.shape
    for start in range(0, rows, ROWS):
        width = min(ROWS, (rows - start + 31) // 32 * 32)  # so that a lone star does not pay for a whole tile
        for member in range(members):
            given = tiles[0]
            for feature in range(inputs.shape[1] if member < len(inputs) else 0):
                load(given[feature // BLOCK].at[feature % BLOCK], inputs[member, feature], start)
            for layer in range(len(depths)):
                found, adds = tiles[1 + layer % 2], residual[layer]
                for group in range(weights.shape[2]):
                    sums, before, blocks = found[group], given[group], weights[member, layer, group]
                    for i in range(BLOCK):
                        value = bias[member, layer, BLOCK * group + i]
                        for j in range(width):
                            sums.at[i, j] = value
                    for block in range(depths[layer]):
                        _add_product(blocks[block], given[block], sums, width)
                    for i in range(BLOCK if activation or adds else 0):
                        for j in range(width):
                            sums.at[i, j] = _activated(sums.at[i, j], activation) + (
                                before.at[i, j] if adds else ZERO
                            )
                    for i in range(min(units - BLOCK * group, BLOCK) if layer == len(depths) - 1 else 0):
                        store(sums.at[i], out[member, BLOCK * group + i], start)
                given = found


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
