"""Keras layers that run many networks at once, on tensors of shape [members, features, rows]."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import ops

from stelnet_tf.learning.architecture import Activation, Architecture, Layer
from stelnet_tf.learning.ops import Tensor
from stelnet_tf.zoo.format.folder import SavedModel

_floatx_lock = threading.Lock()
_floatx_before: list[str] = []  # a stack, so that the last thread to leave restores the user's setting


@contextmanager
def in_float32() -> Iterator[None]:
    """Set aside the user's `floatx` and mixed-precision policy. It also works as a decorator.

    Layers read the policy when they are made, and `keras.ops` reads `floatx` when it runs or is traced.
    """
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    with _floatx_lock:
        _floatx_before.append(keras.config.floatx())
        keras.config.set_floatx("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
        with _floatx_lock:
            keras.config.set_floatx(_floatx_before.pop())


class MemberDense(keras.layers.Layer):
    """A dense layer with its own weights for each member. They start at zero: see `randomise`.

    Given `members`, it takes one input that they all share, which is a single large matrix product.
    """

    def __init__(
        self, units: int, *, activation: Any = None, gain: float = 1.0, members: int = 0, name: str
    ) -> None:
        super().__init__(name=name)
        self.units, self.gain, self.members = units, gain, members
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: tuple[int, ...]) -> None:
        members, features = self.members or input_shape[0], input_shape[1]
        self.kernel = self.add_weight((members, self.units, features), "zeros", name="kernel")
        self.bias = self.add_weight((members, self.units, 1), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        if not self.members:
            return self.activation(ops.matmul(self.kernel, inputs) + self.bias)
        product = ops.matmul(ops.reshape(self.kernel, (-1, inputs.shape[1])), inputs[0])
        return self.activation(ops.reshape(product, (self.members, self.units, -1)) + self.bias)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.members or input_shape[0], self.units, input_shape[2]


def smooth_relu(x: Tensor) -> Tensor:
    return x * ops.clip(0.25 * x + 0.5, 0.0, 1.0)


class Fixed(keras.layers.Layer):
    """A function of its input and of an array that training leaves alone."""

    def __init__(
        self, name: str, shape: tuple[int, ...], function: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        layer, weight = name.split(".")
        super().__init__(name=layer)
        self.function, self.array = function, self.add_weight(shape, "zeros", trainable=False, name=weight)

    def call(self, inputs: Tensor) -> Tensor:
        return self.function(inputs, self.array)


class NewLayers:
    """The `architecture.Layers` that make a Keras model."""

    def dense(
        self,
        chain: Sequence[Layer],
        inputs: Tensor,
        units: int,
        activation: Activation = Activation.NONE,
        members: int = 0,
    ) -> Tensor:
        function = (None, "relu", smooth_relu, lambda x: x + ops.sqrt(x * x + 1))[activation]
        for name, gain, residual in chain:
            update = MemberDense(units, activation=function, gain=gain, members=members, name=name)(inputs)
            inputs = inputs + update if residual else update
        return inputs

    def fixed(self, name: str, inputs: Tensor, shape: tuple[int, ...], function: Callable) -> Tensor:
        return Fixed(name, shape, function)(inputs)


def keras_network(architecture: Architecture, members: int, features: int) -> keras.Model:
    inputs = member_input(members, features)
    return keras.Model(inputs, architecture(NewLayers(), inputs))


def member_input(members: int, features: int) -> keras.KerasTensor:
    return keras.Input(batch_shape=(members, features, None))


def dense_with(inputs: Tensor, kernel: np.ndarray, bias: np.ndarray, **options: Any) -> Tensor:
    """Apply a stock Dense layer that holds one member's `kernel` [units, features] and `bias` [units, 1]."""
    layer = keras.layers.Dense(len(kernel), **options)
    outputs = layer(inputs)
    layer.set_weights([kernel.T, bias[:, 0]])
    return outputs


def member_dense(inputs: Tensor, saved: SavedModel, name: str, member: int, **options: Any) -> Tensor:
    """Apply one member of a saved MemberDense to `inputs` [rows, features], as a stock layer."""
    kernel = saved.array(f"{name}.kernel", (None, None, inputs.shape[1]))
    bias = saved.array(f"{name}.bias", (*kernel.shape[:2], 1))
    return dense_with(inputs, kernel[member], bias[member], name=name, **options)


def named(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each tensor as the output of a layer of its name, for `get_layer` and `summary`."""
    return {name: keras.layers.Identity(name=name)(tensor) for name, tensor in tensors.items()}


def randomise(network: keras.Model, rng: np.random.Generator) -> None:
    """Give every member of each MemberDense its own initial weights."""
    for layer in network.layers:
        if isinstance(layer, MemberDense):
            shape = layer.kernel.shape
            layer.kernel.assign(rng.normal(0, layer.gain / np.sqrt(shape[2]), shape))


def _named_weights(network: keras.Model) -> dict[str, keras.Variable]:
    return {f"{layer.name}.{weight.name}": weight for layer in network.layers for weight in layer.weights}


def export_weights(network: keras.Model) -> dict[str, np.ndarray]:
    """The weights as `layer.weight` arrays, as a SavedModel holds them."""
    return {name: ops.convert_to_numpy(weight) for name, weight in _named_weights(network).items()}


def import_weights(network: keras.Model, saved: SavedModel) -> None:
    for name, weight in _named_weights(network).items():
        weight.assign(saved.array(name, tuple(weight.shape)).astype("f4"))
