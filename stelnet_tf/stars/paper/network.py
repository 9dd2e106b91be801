"""The networks of Garraffo et al. (2021): (log Teff, log L) to (log age, log mass), for each phase."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from stelnet_tf.learning.architecture import Activation, Layer, Layers
from stelnet_tf.learning.ops import Tensor, ops_of
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import PaperNetwork

if TYPE_CHECKING:
    import keras

Network = Callable[[Tensor], Tensor]


class Scaling(NamedTuple):
    """What takes each phase's values to [0, 1]: arrays [phases, 1, 4, 1], for the inputs and then outputs."""

    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, saved: SavedModel) -> Self:
        return cls(*saved.array("scaling", (2, 2, 4))[:, :, None, :, None])


def architecture(spec: PaperNetwork, layers: Layers, features: Tensor) -> Tensor:
    """The pre-ZAMS members come first, then the post-ZAMS ones."""
    chain = [Layer(f"hidden_{index}", 2**0.5) for index in range(spec.depth)]
    return layers.dense([Layer("answer", 0.1)], layers.dense(chain, features, spec.width, Activation.RELU), 2)


def build_network(spec: PaperNetwork) -> "keras.Model":
    from stelnet_tf.learning.layers import keras_network

    return keras_network(partial(architecture, spec), 2 * spec.members, 2)


def half_weights(network: "keras.Model") -> dict[str, np.ndarray]:
    """In float16, which halves the file and rounds far more finely than the members differ."""
    from stelnet_tf.learning.layers import export_weights

    return {name: weight.astype("f2") for name, weight in export_weights(network).items()}


def scaled_answers(network: Network, members: int, scaling: Scaling, stars: Tensor) -> Tensor:
    """[phases, members, 2, stars] from log Teff and log L that broadcast to that shape."""
    ops, count = ops_of(stars), stars.shape[-1]
    scaled = (stars - scaling.low[:, :, :2]) / scaling.span[:, :, :2]
    inputs = ops.reshape(ops.broadcast_to(scaled, (2, members, 2, count)), (2 * members, 2, count))
    return ops.reshape(network(inputs), (2, members, 2, count))


def answers(network: Network, members: int, scaling: Scaling, stars: Tensor) -> Tensor:
    return scaled_answers(network, members, scaling, stars) * scaling.span[:, :, 2:] + scaling.low[:, :, 2:]
