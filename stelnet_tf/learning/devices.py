"""Making a GPU's arithmetic as precise as the CPU's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import keras

_tf32_lock = threading.Lock()
_tf32_before: list[bool] = []  # a stack, so that the last thread to leave restores the user's setting


@contextmanager
def full_precision() -> Iterator[None]:
    """Set aside TF32, with which a GPU rounds a matrix product's inputs to 10 bits. It is also a decorator.

    XLA reads the setting when it compiles, so a compiled function's first call must be inside this.
    TensorFlow has one setting for the process, and JAX has one for each thread.
    """
    if keras.backend.backend() == "jax":
        import jax

        with jax.default_matmul_precision("highest"):
            yield
        return

    import tensorflow as tf

    with _tf32_lock:
        _tf32_before.append(tf.config.experimental.tensor_float_32_execution_enabled())
        tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        with _tf32_lock:
            tf.config.experimental.enable_tensor_float_32_execution(_tf32_before.pop())
