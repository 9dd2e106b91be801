"""Fitting the network of bolometric corrections to MIST's tables (Choi et al. 2016)."""

from pathlib import Path

import keras
import numpy as np
from keras import ops

from stelnet_tf.learning.architecture import Activation, Layer, Layers
from stelnet_tf.learning.layers import Tensor, export_weights, keras_network, randomise
from stelnet_tf.learning.recipes import Schedule
from stelnet_tf.learning.trainer import Batch, fit
from stelnet_tf.stars.observables import BANDS
from stelnet_tf.stars.photometry.corrections import (
    AV_RANGE,
    FEATURES,
    LAYERS,
    WIDTH,
    features,
)
from stelnet_tf.stars.photometry.table import Table

MOST_POINTS = 2_000_000
HUBER_MAG = 0.01  # the tables have kinks, which should not draw all the effort


def build_emulator() -> keras.Model:
    """`corrections.features` to the bolometric correction in each band."""

    def architecture(layers: Layers, inputs: Tensor) -> Tensor:
        chain = [Layer(name, 0.3 if i else 1.5, i > 0) for i, name in enumerate(LAYERS[:-1])]
        hidden = layers.dense(chain, inputs, WIDTH, Activation.SQUAREPLUS)
        return layers.dense([Layer(LAYERS[-1], 0.02)], hidden, len(BANDS))

    return keras_network(architecture, 1, FEATURES)


def train_emulator(
    table: Table, states: np.ndarray, schedule: Schedule, seed: int, checkpoints: Path | None = None
) -> dict[str, np.ndarray]:
    """The network's arrays. It is best around these `states` [4, stars], and at little extinction."""
    rng, count = np.random.default_rng(seed), min(MOST_POINTS, schedule.steps * schedule.batch_size)
    # A fit passes through states that no star has, so some points lie far from all of them.
    spread = np.array([[0.02], [0.2], [0.2], [0.2]]) * rng.choice([1, 4], count, p=[0.85, 0.15])
    states = states[:, rng.integers(states.shape[1], size=count)] + spread * rng.standard_normal((4, count))
    av = np.where(rng.random(count) < 0.12, rng.uniform(*AV_RANGE, count), rng.exponential(0.6, count) - 0.1)
    rows = np.vstack([features(states, av), table(states, av.clip(*AV_RANGE))], dtype="f4").T.copy()

    def loss(batch: Batch) -> Tensor:
        inputs, wanted = ops.split(ops.transpose(batch["rows"])[None], [FEATURES], axis=1)
        return ops.mean(ops.sqrt((network(inputs) - wanted) ** 2 + HUBER_MAG**2)) - HUBER_MAG

    def draw_batch(rng: np.random.Generator) -> Batch:
        return {"rows": rows[rng.integers(count, size=schedule.batch_size)]}

    network = build_emulator()
    randomise(network, rng)
    fit(network, loss, draw_batch, schedule, seed=seed, checkpoints=checkpoints, label="colours")
    return export_weights(network)
