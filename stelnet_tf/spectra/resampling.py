"""Moving flux between pixels without making or losing any: rebinning and broadening."""

import numpy as np
from scipy import fft, special
from scipy.interpolate import PchipInterpolator

LIGHT_KMS = 299_792.458
FWHM_PER_SIGMA = 2.3548
LIMB_DARKENING = 0.6


def rebin(wavelength: np.ndarray, flux: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean flux density between `edges`, [pixels]; NaN where samples cover under half of a pixel.

    `wavelength` rises and has two samples or more.
    """
    steps = np.diff(np.log(wavelength))
    usual = np.quantile(steps, 0.9, method="lower")
    # A sample reaches half way to its neighbour, but not across a gap.
    reach = np.exp(np.where(steps > 3.5 * usual, usual, steps) / 2)
    starts, ends = wavelength / np.r_[reach[0], reach], wavelength * np.r_[reach, reach[-1]]
    length = np.r_[0, np.cumsum(ends - starts)]
    # The running integral is interpolated over covered length, which closes the gaps. A smooth
    # interpolant keeps pixels finer than the samples from forming a staircase.
    at_edges = np.interp(edges, np.c_[starts, ends].ravel(), np.c_[length[:-1], length[1:]].ravel())
    rising = np.r_[True, np.diff(length) > 0]
    integral = PchipInterpolator(length[rising], np.r_[0, np.cumsum(flux * (ends - starts))][rising])
    covered = np.diff(at_edges)
    return np.diff(integral(at_edges)) / np.where(covered >= np.diff(edges) / 2, covered, np.nan)


def broaden(flux: np.ndarray, fwhm: np.ndarray | float, rotation: np.ndarray | float = 0) -> np.ndarray:
    """Convolve [..., pixels] with a Gaussian and with a rotating star's profile (Gray 2005).

    `fwhm` and `rotation` (v sin i) are in pixels: numbers, or [..., 1].
    """
    pixels = flux.shape[-1]
    frequency = np.pi * np.arange(pixels) / pixels
    response = np.exp(-0.5 * (frequency * fwhm / FWHM_PER_SIGMA) ** 2)
    if np.any(rotation):
        phase = np.maximum(frequency * rotation, 1e-6)
        disc, limb = special.j1(phase), special.spherical_jn(1, phase)
        profile = 2 * ((1 - LIMB_DARKENING) * disc + LIMB_DARKENING * limb) / phase
        response = response * profile / (1 - LIMB_DARKENING / 3)
    return fft.idct(fft.dct(flux) * response)


def fill_gaps(flux: np.ndarray) -> np.ndarray:
    """[pixels] with NaN bridged by straight lines, and mirrored at the two ends."""
    known = np.flatnonzero(np.isfinite(flux))
    inside = np.interp(np.arange(known[0], known[-1] + 1), known, flux[known])
    return np.pad(inside, (known[0], len(flux) - 1 - known[-1]), mode="symmetric")
