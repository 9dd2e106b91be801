"""Joint draws of any quantities."""

import numpy as np

from stelnet_tf.stars.posterior.inference import Inference
from stelnet_tf.stars.posterior.observations import Observations
from stelnet_tf.stars.posterior.summaries import Joint
from stelnet_tf.stars.posterior.values import value_of
from stelnet_tf.stars.tracks.ages import from_probit

BLOCK_STARS, BLOCK_DRAWS = 1024, 2**19


def joint_draws(
    inference: Inference, stars: Observations, names: tuple[str, ...], draws: int, rng: np.random.Generator
) -> np.ndarray:
    """[quantities, draws, stars], in the units that users see."""
    values = np.empty((len(names), draws, stars.size), "f4")
    step = int(np.clip(BLOCK_DRAWS // max(draws, 1), 1, BLOCK_STARS))
    for start in range(0, stars.size if draws else 0, step):
        part = stars.take(slice(start, start + step))
        coordinates = _drawn(inference.joint(part, names), draws, rng)
        for name, coordinate, found in zip(names, coordinates, values, strict=True):
            if name == "age_gyr" and (limits := inference.layout.age_limits):
                found[:, start : start + step] = from_probit(coordinate, limits)
            else:
                found[:, start : start + step] = value_of(name, coordinate, part.uncut_av)
    return values


def _drawn(joint: Joint, draws: int, rng: np.random.Generator) -> np.ndarray:
    components, count = joint.weight.shape
    passed = joint.weight.cumsum(axis=0, dtype=float)
    # Each star has its own stretch of one long line, so that a single search serves them all.
    line = (passed / passed[-1] + np.arange(count)).T.ravel()
    chosen = np.searchsorted(line, rng.random((draws, count)) + np.arange(count), side="right") % components
    index = chosen * count + np.arange(count)
    coordinates = joint.mean.reshape(len(joint.mean), -1).take(index, axis=1)
    for loading in joint.loadings.swapaxes(0, 1):
        coordinates += loading.reshape(len(loading), -1).take(index, axis=1) * rng.standard_normal(
            index.shape, "f4"
        )
    return coordinates
