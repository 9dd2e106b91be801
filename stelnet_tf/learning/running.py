"""Running a saved network on NumPy arrays: in compiled loops, or through Keras on a GPU."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from stelnet_tf.learning.architecture import Architecture
from stelnet_tf.learning.dense import SavedLayers
from stelnet_tf.threads import require_own_threads
from stelnet_tf.zoo.format.folder import SavedModel

FEWEST_FOR_GPU = 50_000  # rows


def gpu_pays(rows: int) -> bool:
    """Importing TensorFlow takes as long as millions of stars do, so it is never done just to look."""
    return rows >= FEWEST_FOR_GPU and "tensorflow" in sys.modules and _gpu() is not None


def _gpu() -> str | None:
    import keras
    import tensorflow as tf

    found = tf.config.list_logical_devices("GPU") if keras.backend.backend() == "tensorflow" else []
    return found[0].name if found else None


class Network:
    def __init__(self, saved: SavedModel, architecture: Architecture) -> None:
        self._saved, self._architecture, self._layers = saved, architecture, SavedLayers(saved)
        self._on_gpu: Callable[[np.ndarray], Any] | None = None
        self._lock = threading.Lock()

    def __call__(self, inputs: np.ndarray, gpu: bool = False) -> Any:
        """The architecture's outputs, for inputs [members, features, rows]."""
        if not gpu:
            return self._architecture(self._layers, inputs)
        require_own_threads()
        with self._lock:
            self._on_gpu = self._on_gpu or self._through_keras(*inputs.shape[:2])
        return self._on_gpu(inputs)

    def _through_keras(self, members: int, features: int) -> Callable[[np.ndarray], Any]:
        import tensorflow as tf

        from stelnet_tf.learning.devices import full_precision
        from stelnet_tf.learning.layers import import_weights, in_float32, keras_network

        device = _gpu()
        with tf.init_scope(), tf.device(device), in_float32():
            import_weights(network := keras_network(self._architecture, members, features), self._saved)
            graph = tf.function(network).get_concrete_function(tf.TensorSpec((members, features, None)))

        def run(inputs: np.ndarray) -> Any:
            with tf.init_scope(), tf.device(device), full_precision():
                return tf.nest.map_structure(np.array, graph(tf.constant(inputs, tf.float32)))

        return run
