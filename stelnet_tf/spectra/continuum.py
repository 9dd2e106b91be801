"""The pseudo-continuum of a high-resolution window, in the manner of Bello-Garcia et al. (2023)."""

import numpy as np
from numpy.polynomial import legendre
from scipy.interpolate import CubicSpline

from stelnet_tf.spectra.resampling import broaden

CONTINUUM_QUANTILE = 0.85


def pseudo_continuum(flux: np.ndarray, knot_pixels: float) -> np.ndarray:
    """A cubic spline through the high points of the smoothed flux, [..., pixels]."""
    pixels = np.arange(flux.shape[-1])
    # On a steep blaze the high points of a stretch would all lie at one end of it.
    basis = legendre.legvander(np.linspace(-1, 1, len(pixels)), 2)
    trend = np.maximum(flux @ np.linalg.pinv(basis).T @ basis.T, 1e-3 * flux.mean(-1, keepdims=True))
    smooth = broaden(flux / trend, knot_pixels / 25)
    stretches = np.array_split(pixels, np.clip(round(len(pixels) / knot_pixels), 2, len(pixels) // 4))
    heights = [np.quantile(smooth[..., stretch], CONTINUUM_QUANTILE, axis=-1) for stretch in stretches]
    knots = [stretch.mean() for stretch in stretches]
    return trend * CubicSpline(knots, np.stack(heights, -1), axis=-1, bc_type="natural")(pixels)
