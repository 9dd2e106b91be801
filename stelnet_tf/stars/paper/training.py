"""The training of Garraffo et al. (2021): least squares on the points of the solar tracks."""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops
from pydantic import Field

from stelnet_tf.errors import StelnetError
from stelnet_tf.learning.devices import full_precision
from stelnet_tf.learning.layers import Tensor, import_weights, in_float32, randomise
from stelnet_tf.learning.recipes import Recipe, Schedule
from stelnet_tf.learning.trainer import Batch, all_gpus, fit
from stelnet_tf.stars.metrics import ln_tension, propagate, tension_grades
from stelnet_tf.stars.paper.network import Scaling, answers, build_network, half_weights
from stelnet_tf.stars.quantities import AGE_AND_MASS
from stelnet_tf.stars.tracks.carried import carried_tables
from stelnet_tf.stars.tracks.grid import TrackGrid
from stelnet_tf.stars.tracks.reading import ZAMS_EEP
from stelnet_tf.stars.tracks.world import Cells, World
from stelnet_tf.zoo.format.config import ModelConfig, Score
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import PaperNetwork, TrackPrior

ANY_AGE = TrackPrior(age_gyr=(1e-9, 1e4))
TEFF_ERR, LUM_ERR = 50.0, 0.1  # what the paper propagates for synthetic stars, in K and as a fraction


class PaperRecipe(Recipe):
    network: PaperNetwork
    schedule: Schedule
    train_share: float = Field(0.8, gt=0, lt=1)


@full_precision()
@in_float32()
def train_paper_model(fields: dict[str, Any], tracks: pd.DataFrame, checkpoints: Path | None) -> SavedModel:
    recipe, tracks = PaperRecipe.parse(fields), tracks[tracks.initial_feh == 0]
    if "star_mass" not in tracks or tracks.empty:
        raise StelnetError(
            "The paper's recipe needs tracks of [Fe/H] = 0 with the current mass, `star_mass`."
        )
    rng = np.random.default_rng(recipe.seed)
    points = np.stack([tracks.log_teff, tracks.log_l, np.log10(tracks.age_yr), np.log10(tracks.star_mass)], 1)
    phase = (tracks.eep > ZAMS_EEP).to_numpy(int)
    train = rng.permutation(len(points)) < recipe.train_share * len(points)
    phases = [points[train & (phase == index)] for index in range(2)]
    low, span = scaling = np.array([[f(x, axis=0) for x in phases] for f in (np.min, np.ptp)], "f4")
    network = fit_members(recipe, [(x - low[i]) / span[i] for i, x in enumerate(phases)], rng, checkpoints)

    grid = TrackGrid.from_table(tracks)
    known, surveyed = (World([Cells(grid, prior)]) for prior in (ANY_AGE, TrackPrior()))
    tables, valid_range = carried_tables(known, 8 * len(points), recipe.seed, surveyed)
    config = ModelConfig(
        **recipe.config_fields(),
        inputs=["teff", "log_l"],
        outputs=list(AGE_AND_MASS),
        network=recipe.network,
        valid_range={name: valid_range[name] for name in ("teff", "log_l", "mass")},
    )
    saved = SavedModel(config, tables | half_weights(network) | {"scaling": scaling})
    import_weights(network, saved)
    scores = _test_scores(network, Scaling.of(saved), points[~train].T, span[phase[~train], 2:].T)
    return SavedModel(config.model_copy(update={"scores": scores}), saved.arrays)


def fit_members(
    recipe: PaperRecipe, phases: list[np.ndarray], rng: np.random.Generator, checkpoints: Path | None = None
) -> keras.Model:
    """Train each member on its own bootstrap resample of its phase's scaled points [points, 4]."""
    resamples = [x[rng.integers(len(x), size=(len(x), recipe.network.members))].astype("f4") for x in phases]
    batch_size, members = recipe.schedule.batch_size, recipe.network.members

    def draw_batch(rng: np.random.Generator) -> Batch:
        # Members may share the row numbers, since each has its own star in each row.
        return {"rows": np.concatenate([x[rng.integers(len(x), size=batch_size)] for x in resamples], 1)}

    def loss(batch: Batch) -> Tensor:
        inputs, truths = ops.split(ops.transpose(batch["rows"], (1, 2, 0)), 2, axis=1)
        return 2 * members * ops.mean((network(inputs) - truths) ** 2)

    with all_gpus():
        network = build_network(recipe.network)
        randomise(network, rng)
        fit(network, loss, draw_batch, recipe.schedule, seed=recipe.seed, checkpoints=checkpoints)
    return network


def _test_scores(network: keras.Model, scaling: Scaling, points: np.ndarray, span: np.ndarray) -> list[Score]:
    """On points [4, n] that no member saw, taking the phase nearer the truth as the paper does."""
    members = network.input_shape[0] // 2

    def of_members(inputs: np.ndarray) -> np.ndarray:
        parts = np.array_split(inputs.astype("f4"), inputs.shape[1] // 1000 + 1, axis=1)
        return np.concatenate(
            [ops.convert_to_numpy(answers(network, members, scaling, x)) for x in parts], -1
        )

    found = of_members(points[:2])
    errors = found.mean(axis=1) - points[2:]
    post_is_nearer = np.diff(((errors / span) ** 2).sum(axis=1), axis=0)[0] < 0
    input_errors = np.stack([TEFF_ERR / 10 ** points[0], np.full_like(points[0], LUM_ERR)]) / math.log(10)
    observational = propagate(lambda x: of_members(x).mean(axis=1), points[:2], input_errors)
    error, spread, observational = (
        np.where(post_is_nearer, x[1], x[0]) for x in (errors, found.std(axis=1), observational)
    )
    scores = []
    for index, label in enumerate(("age", "mass")):
        grades = tension_grades(ln_tension(error[index], spread[index], observational[index]))
        values = {
            "scaled MSE": np.mean((error[index] / span[index]) ** 2),
            "share with log10 tension < 1": grades["consistent"],
            "share with ln tension < 1": grades["consistent_base_e"],
        }
        scores += [
            Score(
                sample="MIST test points",
                metric=f"{label} {metric}",
                value=float(f"{value:.4g}"),
                stars=points.shape[1],
                method="a random split that no member saw; the phase nearer the truth",
                headline=metric == "scaled MSE",
            )
            for metric, value in values.items()
        ]
    return scores
