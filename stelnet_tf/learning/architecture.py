"""How a network is described once, for Keras to train it and for compiled loops to run it.

An architecture is a function of some `Layers` and of a tensor [members, features, rows]. Rows come last so
that everything after the matrix products vectorises over them.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, Protocol

from stelnet_tf.learning.ops import Tensor


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    SMOOTH_RELU = 2  # hard SiLU: as accurate here as SiLU, and it needs no exponential
    SQUAREPLUS = 3  # x + sqrt(x**2 + 1), whose slope is smooth too


class Layers(Protocol):
    def dense(
        self,
        name: str,
        inputs: Tensor,
        units: int,
        activation: Activation = Activation.NONE,
        *,
        gain: float = 1.0,
        members: int = 0,
        residual: bool = False,
    ) -> Tensor:
        """A layer with its own weights for each member. `gain` scales those that training starts from.

        Given `members`, it takes one input that they all share. With `residual`, the input is added on.
        """

    def fixed(
        self, name: str, inputs: Tensor, shape: tuple[int, ...], function: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """`function` of the inputs and of an array, named `layer.weight`, that training leaves alone."""


Architecture = Callable[[Layers, Tensor], Any]  # gives a tensor, or a dict of them
