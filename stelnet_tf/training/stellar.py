"""From a recipe and tracks to a whole mass and age model."""

from pathlib import Path
from typing import Any

import numpy as np

from stelnet_tf.saved.config import ModelConfig
from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.saved.stellar import TrackPrior
from stelnet_tf.tracks.grid import TrackGrid
from stelnet_tf.tracks.hr_map import envelope
from stelnet_tf.tracks.population import draw_stars, simulate_survey
from stelnet_tf.tracks.reading import read_tracks
from stelnet_tf.training.mixture import MixtureRecipe, train_mixture

OUTPUTS = ["age_gyr", "mass"]


def train_posterior_model(fields: dict[str, Any], source: Path, checkpoints: Path) -> SavedModel:
    recipe = MixtureRecipe.parse(fields)
    grid = TrackGrid.from_table(read_tracks(source))
    tables, valid_range = carried_tables(grid, recipe.prior, min(recipe.stars, 4_000_000), recipe.seed)
    config = ModelConfig(
        **recipe.config_fields(),
        inputs=["teff", "log_l", "feh", "logg"],
        outputs=OUTPUTS,
        network=recipe.network,
        prior=recipe.prior,
        valid_range=valid_range,
    )
    return SavedModel(config, tables | train_mixture(recipe, grid, checkpoints))


def carried_tables(
    grid: TrackGrid, prior: TrackPrior, points: int, seed: int
) -> tuple[dict[str, np.ndarray], dict[str, tuple[float, float]]]:
    """What a model needs so that its users need no tracks, and the range that the tracks span."""
    rng = np.random.default_rng([seed, 2**31])  # apart from every training step's stream
    stars = draw_stars(grid, prior, points, rng, flatten=1.0)
    tables = {
        "envelope": envelope(stars["log_teff"], stars["log_l"]),
        "lifetimes": grid.lifetimes().astype("f4"),
        "simulated": simulate_survey(grid, prior, max(points // 500, 500), rng),
    }
    spans = {
        "teff": 10 ** stars["log_teff"],
        "log_l": stars["log_l"],
        "feh": grid.feh,
        "mass": 10**grid.log_mass,
        "age_gyr": np.array(prior.age_gyr),
    }
    return tables, {name: (float(f"{x.min():.3g}"), float(f"{x.max():.3g}")) for name, x in spans.items()}
