"""Maps over the HR diagram: where tracks pass, and where a model's calibrators lie."""

import numpy as np

from stelnet_tf.stars.state import Gaussian

CORNER = (3.0, -5.0)  # log Teff, log L
CELL = (0.01, 1 / 15)
SHAPE = (270, 195)
# How far real stars stray from the tracks for reasons that no error bar holds, in cells.
MODEL_SCATTER = 1.5
OFF_GRID_SIGMA = 4.0


def _position(log_teff: np.ndarray, log_l: np.ndarray) -> list[np.ndarray]:
    return [(x - start) / step for x, start, step in zip((log_teff, log_l), CORNER, CELL, strict=True)]


def cell_of(log_teff: np.ndarray, log_l: np.ndarray) -> tuple[np.ndarray, ...]:
    """Indices into a map of SHAPE. Stars beyond the map get its nearest cell."""
    return tuple(
        np.minimum(np.maximum(x, 0), n - 1).astype(int)
        for x, n in zip(_position(log_teff, log_l), SHAPE, strict=True)
    )


def _nearest(log_teff: np.ndarray, log_l: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.ndimage import distance_transform_edt

    empty = np.ones(SHAPE, bool)
    empty[cell_of(log_teff, log_l)] = False
    return distance_transform_edt(empty, return_indices=True)


def distance_map(log_teff: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    """For each cell, the distance in cells to the nearest of these stars."""
    return _nearest(log_teff, log_l)[0]


def envelope(log_teff: np.ndarray, log_l: np.ndarray) -> np.ndarray:
    """[2, *SHAPE]: for each cell, the indices of the nearest one that holds any of these stars."""
    return _nearest(log_teff, log_l)[1].astype("i2")


def off_grid(nearest: np.ndarray, log_teff: Gaussian, log_l: Gaussian) -> np.ndarray:
    """Which observations no plausible error brings to the `envelope` of the tracks."""
    cell = np.ravel_multi_index(cell_of(log_teff.mean, log_l.mean), SHAPE)
    chi2, errors = np.zeros(len(cell), "f4"), (log_teff.sd / CELL[0], log_l.sd / CELL[1])
    for place, target, error in zip(_position(log_teff.mean, log_l.mean), nearest, errors, strict=True):
        chi2 += (place - 0.5 - target.take(cell)) ** 2 / (error**2 + MODEL_SCATTER**2)
    return chi2 > OFF_GRID_SIGMA**2
