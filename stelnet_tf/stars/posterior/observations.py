"""Stars as a model's program takes them, with all that can be told before it runs. No TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stelnet_tf.stars.posterior.flags import Flag
from stelnet_tf.stars.state import Gaussian
from stelnet_tf.stars.tracks import hr_map
from stelnet_tf.zoo.format.folder import SavedModel

REGION = "calibration.region"
PHASE_SIGNS = {None: 0, "": 0, "pre": 1, "post": -1, "rgb": -1, "clump": -1}
Arrays = Any  # an array with the stars last, or None, or a tuple or list of such


def mapped(function: Callable[..., np.ndarray], *nests: Arrays) -> Arrays:
    if isinstance(first := nests[0], tuple | list):
        parts = [mapped(function, *parts) for parts in zip(*nests, strict=True)]
        return getattr(first, "_make", type(first))(parts)
    return None if nests[0] is None else function(*nests)


class Observations(NamedTuple):
    values: Arrays  # whatever this kind of network takes
    phase: np.ndarray  # as PHASE_SIGNS, from the row's own stage
    flags: np.ndarray
    log_teff: np.ndarray  # roughly where the measurements put the star
    log_l: np.ndarray
    uncut_av: Gaussian | None = None  # see `quantities.VARIABLES`; None or NaN without magnitudes

    @property
    def size(self) -> int:
        return len(self.flags)

    def take(self, rows: slice | np.ndarray) -> "Observations":
        return mapped(lambda array: array[..., rows], self)

    @staticmethod
    def joined(parts: Sequence["Observations"]) -> "Observations":
        return parts[0] if len(parts) == 1 else mapped(lambda *arrays: np.concatenate(arrays, -1), *parts)


def off_grid(saved: SavedModel, log_teff: Gaussian, log_l: Gaussian) -> np.ndarray:
    return Flag.OFF_GRID.where(hr_map.off_grid(saved.array("envelope", (2, *hr_map.SHAPE)), log_teff, log_l))


def outside_calibration(saved: SavedModel, log_teff: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    if not saved.config.calibration:
        return Flag.OUTSIDE_CALIBRATION.where(np.False_)
    return Flag.OUTSIDE_CALIBRATION.where(
        saved.array(REGION, hr_map.SHAPE)[hr_map.cell_of(log_teff, log_l)] == 0
    )
