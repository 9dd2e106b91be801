"""Stars drawn from the tracks, with their true masses and ages."""

from pathlib import Path

import numpy as np
import pandas as pd

from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.saved.stellar import TrackPrior

FRESH_STARS = 8000


def simulated_stars(saved: SavedModel, tracks: Path | None = None, seed: int = 0) -> pd.DataFrame:
    """Those that the model carries, or new ones from `tracks`."""
    if tracks is None:
        return as_table(saved.array("simulated", (10, None)))
    from stelnet_tf.tracks.grid import TrackGrid
    from stelnet_tf.tracks.population import simulate_survey
    from stelnet_tf.tracks.reading import read_tracks

    grid, prior = TrackGrid.from_table(read_tracks(tracks)), saved.config.prior or TrackPrior()
    return as_table(simulate_survey(grid, prior, FRESH_STARS, np.random.default_rng(seed)))


def as_table(survey: np.ndarray) -> pd.DataFrame:
    log_teff, log_l, feh, logg, teff_share, log_l_err, feh_err, logg_err, log_age, log_mass = survey.astype(float)
    return pd.DataFrame(
        {
            "teff": 10**log_teff,
            "teff_err": 10**log_teff * teff_share,
            "log_l": log_l,
            "log_l_err": log_l_err,
            "feh": feh,
            "feh_err": feh_err,
            "logg": logg,
            "logg_err": logg_err,
            "age_gyr": 10 ** (log_age - 9),
            "mass": 10**log_mass,
        }
    )
