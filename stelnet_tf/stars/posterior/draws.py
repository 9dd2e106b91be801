"""Joint draws of any quantities."""

from collections.abc import Iterator

import numpy as np

from stelnet_tf.kernels import kernel, packed
from stelnet_tf.stars.posterior.inference import Inference
from stelnet_tf.stars.posterior.mixture import to_logarithm
from stelnet_tf.stars.posterior.observations import Observations

BLOCK_STARS, BLOCK_DRAWS = 2048, 2**20


def joint_draws(
    inference: Inference, stars: Observations, names: tuple[str, ...], draws: int, rng: np.random.Generator
) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of stars, each with its coordinates [quantities, draws, stars]. That of age is log10 of years."""
    step = int(np.clip(BLOCK_DRAWS // max(draws, 1), 1, BLOCK_STARS))
    for start in range(0, stars.size if draws else 0, step):
        weight, mean, loadings = inference.joint(stars.take(rows := slice(start, start + step)), names)
        count, gaussians = weight.shape[1], loadings.shape[1]
        found = np.empty((len(names), draws, count), "f4")
        luck = rng.random((count, draws), "f4"), rng.standard_normal((count, draws, gaussians), "f4")
        _draw(
            packed(weight.T.cumsum(axis=1)),
            packed(mean.T),
            packed(loadings.transpose(3, 2, 0, 1)),
            *luck,
            found,
        )
        if "age_gyr" in names:
            age = names.index("age_gyr")
            found[age] = to_logarithm(found[age], inference.layout.age_limits)
        yield rows, found


@kernel
def _draw(
    passed: np.ndarray,
    mean: np.ndarray,
    loadings: np.ndarray,
    uniform: np.ndarray,
    normal: np.ndarray,
    out: np.ndarray,
) -> None:
    """But for `out`, these have the stars first. `passed` is the running sum of the components' weights."""
    for star in range(len(passed)):
        for draw in range(out.shape[1]):
            level, chosen = uniform[star, draw] * passed[star, -1], 0
            for k in range(passed.shape[1] - 1):
                chosen += passed[star, k] <= level
            for quantity in range(len(out)):
                total = mean[star, chosen, quantity]
                for z in range(normal.shape[2]):
                    total += loadings[star, chosen, quantity, z] * normal[star, draw, z]
                out[quantity, draw, star] = total
