"""Radial velocity by cross-correlation with templates at rest."""

import numpy as np
from scipy import signal

from stelnet_tf.spectra.resampling import LIGHT_KMS, broaden, fill_gaps, rebin
from stelnet_tf.spectra.spectrum import Spectrum, UnusableSpectrumError

STEP_KMS = 1.0
BROADEST_LINE_KMS = 150.0
MIN_CORRELATION = 0.3  # chance reaches about 0.2 in a window of 45 Angstrom
RIVAL_PEAK = 0.67  # of the highest; a second peak above this leaves the velocity in doubt


def radial_velocity(spectrum: Spectrum, *templates: Spectrum, max_kms: float = 300.0) -> float:
    """km/s against the template that fits best, in the frame of the wavelengths; positive is receding."""
    spectrum, step = spectrum.measured().merged(), STEP_KMS / LIGHT_KMS
    lags = int(np.ceil(max_kms / STEP_KMS)) + 1
    first, last = np.log([np.nanmin(templates[0].wavelength), np.nanmax(templates[0].wavelength)])
    edges = np.exp(first + step * np.arange(-lags, int((last - first) / step) + lags + 1))
    lines, best = _lines(spectrum, edges), np.zeros(2 * lags + 1)
    for template in templates:
        expected = _lines(template.measured().merged(), edges[lags:-lags])
        norm = np.linalg.norm(lines[lags:-lags]) * np.linalg.norm(expected)
        best = max(best, signal.correlate(lines, expected, "valid") / max(norm, 1e-9), key=np.max)
    peak = int(np.argmax(best))
    if best[peak] < MIN_CORRELATION or peak in (0, 2 * lags):
        raise UnusableSpectrumError("off_grid", f"Its lines match no template within {max_kms:g} km/s.")
    before, top, after = best[peak - 1 : peak + 2]
    if len(signal.find_peaks(best, height=RIVAL_PEAK * top, prominence=top / 3)[0]) > 1:
        raise UnusableSpectrumError("off_grid", "Its lines fit several velocities, as a binary's do.")
    offset = (before - after) / (2 * (before - 2 * top + after))
    return float(np.expm1((peak + offset - lags) * step) * LIGHT_KMS)


def _lines(spectrum: Spectrum, edges: np.ndarray) -> np.ndarray:
    """Relative depth of the narrow features; zero where there is no flux."""
    flux = rebin(spectrum.wavelength, spectrum.flux, edges) if len(spectrum) > 1 else edges[1:] * np.nan
    if not np.any(flux > 0):
        raise UnusableSpectrumError("no_coverage", "It has no flux at the template's wavelengths.")
    level = broaden(fill_gaps(flux), BROADEST_LINE_KMS / STEP_KMS)
    # The upper bound keeps a cosmic ray or a sky line from drawing the peak.
    return np.nan_to_num(np.clip(flux / np.where(level > 0, level, np.nan) - 1, -1, 0.3))
