"""Array functions for code that runs on Keras's tensors in training and on NumPy's arrays in prediction."""

import itertools
from types import SimpleNamespace
from typing import Any

import numpy as np

Tensor = Any  # NumPy's, or of whichever backend Keras runs on


def _log_softmax(x: np.ndarray, axis: int) -> np.ndarray:
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(np.maximum(x, -60)).sum(axis, keepdims=True))


def _split(x: np.ndarray, cuts: int | list[int], axis: int) -> list[np.ndarray]:
    """As NumPy's own, in a fraction of the time."""
    size = x.shape[axis]
    ends = range(0, size + 1, size // cuts) if isinstance(cuts, int) else [0, *cuts, size]
    return [x[(slice(None),) * axis + (slice(*pair),)] for pair in itertools.pairwise(ends)]


def _repeat(x: np.ndarray, times: int, axis: int) -> np.ndarray:
    """With no copy where one member is to stand for all."""
    return np.broadcast_to(x, (times, *x.shape[1:])) if axis == 0 and len(x) == 1 else x.repeat(times, axis)


_SHARED = "abs broadcast_to concatenate exp isnan log minimum reshape sqrt tanh where"
NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in _SHARED.split()},
    clip=np.ndarray.clip,
    expand_dims=lambda x, axis: x[(slice(None),) * (axis % (x.ndim + 1)) + (None,)],
    log_softmax=_log_softmax,
    relu=lambda x: np.maximum(x, 0),
    repeat=_repeat,
    rsqrt=lambda x: 1 / np.sqrt(x),
    softplus=lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    split=_split,
    stack=lambda arrays, axis=0: np.stack(arrays, axis) if axis % (arrays[0].ndim + 1) else np.array(arrays),
    unstack=lambda x, axis: list(x.swapaxes(0, axis)) if axis % x.ndim < 2 else list(np.moveaxis(x, axis, 0)),
)


def ops_of(tensor: Tensor) -> Any:
    """`keras.ops`, or the same functions for a NumPy array, which spares importing TensorFlow."""
    if isinstance(tensor, np.ndarray):
        return NUMPY
    from keras import ops

    return ops
