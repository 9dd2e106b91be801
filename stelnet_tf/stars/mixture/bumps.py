"""Features of a place in the HR diagram, which keep a fine-tuning's correction local."""

from stelnet_tf.learning.architecture import Layers
from stelnet_tf.learning.ops import Tensor, ops_of

BUMP_REACH = (0.075, 0.5)  # in log Teff and log L


def bumps(layers: Layers, encoded: Tensor, count: int) -> Tensor:
    """Bells about fixed points (log Teff, log L), each zero past BUMP_REACH.

    It takes a network's features, the first two of which are 4 (log Teff - 3.8) and (log L - 1.5) / 2.
    """
    return layers.fixed("bumps.centres", encoded, (2, count, 1), _bells)


def _bells(encoded: Tensor, centres: Tensor) -> Tensor:
    ops, place = ops_of(encoded), place_of(encoded[:1])
    height = ops.relu(1 - sum(((place[i] - centres[i]) / BUMP_REACH[i]) ** 2 for i in range(2)))
    return ops.repeat(height**2 * height, encoded.shape[0], axis=0)


def place_of(encoded: Tensor) -> tuple[Tensor, Tensor]:
    return encoded[:, :1] / 4 + 3.8, encoded[:, 1:2] * 2 + 1.5
