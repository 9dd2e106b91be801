"""How a network is described once, for Keras to train it and for compiled loops to run it.

An architecture is a function of some `Layers` and of a tensor [members, features, rows]. Rows come last so
that everything after the matrix products vectorises over them.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from stelnet_tf.learning.ops import Tensor


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    SMOOTH_RELU = 2  # hard SiLU: as accurate here as SiLU, and it needs no exponential
    SQUAREPLUS = 3  # x + sqrt(x**2 + 1), whose slope is smooth too


class Layer(NamedTuple):
    name: str
    gain: float = 1.0  # scales the weights that training starts from
    residual: bool = False  # whether its input is added to its output


def residual_chain(prefix: str, indices: range, gain: float) -> list[Layer]:
    """Layer 0 sets the width, and the others add to it."""
    return [Layer(f"{prefix}_{index}", gain if index else 1.0, index > 0) for index in indices]


class Layers(Protocol):
    def dense(
        self,
        chain: Sequence[Layer],
        inputs: Tensor,
        units: int,
        activation: Activation = Activation.NONE,
        members: int = 0,
    ) -> Tensor:
        """Layers of one width, one after another, with their own weights for each member.

        Given `members`, a lone layer takes one input that they all share.
        """

    def fixed(
        self, name: str, inputs: Tensor, shape: tuple[int, ...], function: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """`function` of the inputs and of an array, named `layer.weight`, that training leaves alone."""


Architecture = Callable[[Layers, Tensor], Any]  # gives a tensor, or a dict of them
