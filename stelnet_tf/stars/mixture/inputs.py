"""From users' measurements to what the networks are told. No TensorFlow."""

from typing import NamedTuple

import numpy as np

from stelnet_tf.stars.catalogue import Measurements
from stelnet_tf.stars.constraints import Constraints, constrain
from stelnet_tf.stars.mixture.conditioning import network_inputs
from stelnet_tf.stars.observables import LOGG_SUN, STAGES
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.photometry.place import cut_at_zero
from stelnet_tf.stars.photometry.reduction import Place
from stelnet_tf.stars.posterior.flags import Flag, answered
from stelnet_tf.stars.posterior.observations import PHASE_SIGNS, Observations, off_grid, outside_calibration
from stelnet_tf.stars.state import (
    BROAD_MEAN,
    BROAD_PRECISION,
    LOG_TEFF_SUN,
    LOWER,
    SIZE,
    Gaussian,
    Likelihood,
    slopes,
)
from stelnet_tf.threads import even_parts, on_every_core
from stelnet_tf.zoo.format.folder import SavedModel

# Of stars. Rows whose length is a power of two would compete for the same places in the cache.
LARGEST_BLOCK, SMALLEST_BLOCK = 24_000, 2000
LEAST_DIRECTIONS = 1.5  # a Teff alone gives one, and Teff with L two
# A mean chi-square past the first is a poor fit. The errors are then widened until it is the second.
POOR_CHI2, WIDENED_CHI2 = 25.0, 6.0
# Rows without an answer go through the networks as the Sun.
STAND_IN = network_inputs(
    Likelihood(np.zeros((SIZE, 1)), np.diag([0.01, 0.04, 0.1, 0.2])[..., None] ** 2, np.zeros(1)),
    np.zeros(1),
    np.zeros(1),
)


class Told(NamedTuple):
    known: np.ndarray  # [conditioning.INPUT_NAMES, stars]
    discord: np.ndarray  # the chi-square of the measurements among themselves, beyond what is to be expected
    enrichment: np.ndarray
    # The distance modulus and `dust` given the state: each one's offset and slopes, then a Cholesky factor.
    place: np.ndarray


def observations(stars: Measurements, saved: SavedModel) -> Observations:
    corrections = Corrections.of(saved)

    def of_block(rows: slice) -> Observations:
        return observed(constrain(stars[rows], saved.config), corrections, saved)

    blocks = even_parts(len(stars), LARGEST_BLOCK, SMALLEST_BLOCK)
    return (
        of_block(blocks[0]) if len(blocks) == 1 else Observations.joined(on_every_core(of_block, zip(blocks)))
    )


@np.errstate(all="ignore")
def observed(constraints: Constraints, corrections: Corrections, saved: SavedModel) -> Observations:
    form, place = constraints.form(corrections)
    likelihood = Likelihood.of(form)
    has_companions = getattr(saved.config.network, "companions", False)
    known = network_inputs(likelihood, constraints.stage, constraints.single & has_companions)

    invalid = constraints.flags & Flag.INVALID.value > 0
    missing = ~invalid & ~(likelihood.directions() > LEAST_DIRECTIONS)
    refused = Flag.INVALID.where(invalid) | Flag.MISSING.where(missing)
    refused |= Flag.OFF_GRID.where(answered(refused) & ~np.isfinite(known.sum(axis=0)))
    np.copyto(known, STAND_IN, where=refused > 0)
    log_teff, log_l = known[0] + np.float32(LOG_TEFF_SUN), known[1].copy()
    widths = (np.where(refused > 0, 1, np.sqrt(likelihood.covariance[i, i])) for i in range(2))
    refused |= off_grid(saved, *map(Gaussian, (log_teff, log_l), widths))
    np.copyto(known, STAND_IN, where=refused > 0)

    discord = np.where(refused > 0, 0, likelihood.chi2 - expected_discord(constraints)).astype("f4")
    told = Told(known, discord, constraints.enrichment.astype("f4"), _place_rows(place, refused > 0))
    warnings = constraints.flags | outside_calibration(saved, log_teff, log_l) | _unusual(likelihood)
    flags = np.where(answered(refused), warnings, refused)
    phase = np.array([PHASE_SIGNS[stage] for stage in STAGES], "f4")[constraints.stage] * (refused == 0)
    return Observations(told, phase, flags, log_teff, log_l, place and Gaussian(*place.uncut_av))


def _unusual(likelihood: Likelihood) -> np.ndarray:
    """Hot stars that only a young and very metal-poor track could explain, by two sigma or more.

    The Galaxy has formed no star below [Fe/H] = -0.8 for billions of years, and the survivors are all
    cooler than 7000 K. The limits in L and log g are those of MIST's ZAMS at [Fe/H] = -1.
    """
    hot = np.flatnonzero(likelihood.mean[0] > np.log10(7000) - LOG_TEFF_SUN)
    unusual = np.zeros(likelihood.chi2.shape, bool)
    if not len(hot):
        return Flag.UNUSUAL_STAR.where(unusual)
    mean, covariance = likelihood.mean[:, hot], likelihood.covariance[..., hot]

    def surely_over(along: np.ndarray, limit: float) -> np.ndarray:
        return along @ mean - 2 * np.sqrt(along @ (along @ covariance)) > limit

    unusual[hot] = (
        surely_over(-slopes("feh"), 0.8)
        | surely_over(slopes("logg"), 4.6 - LOGG_SUN)
        | surely_over(5.9 * slopes("teff") - slopes("log_l"), 0.5)
    )
    return Flag.UNUSUAL_STAR.where(unusual)


def expected_discord(constraints: Constraints) -> np.ndarray:
    """Each measurement past the three that place a star adds to its chi-square: 1, and a margin."""
    terms = np.isfinite(constraints.values).sum(axis=0)
    if constraints.magnitudes:
        terms += np.isfinite(constraints.magnitudes.values).sum(axis=0)
    return 1.5 * np.maximum(terms - 3, 0)


def _place_rows(place: Place | None, refused: np.ndarray) -> np.ndarray:
    """Ones stand in where there are no magnitudes, and the summary leaves their results out."""
    if place is None:
        return np.broadcast_to(np.float32(1), (2 * (1 + SIZE) + 3, len(refused)))
    av = cut_at_zero(Gaussian(*place.uncut_av))
    modulus_sd = np.sqrt(place.covariance[0, 0])
    along = place.covariance[0, 1] / modulus_sd
    across = np.sqrt(np.maximum(place.covariance[1, 1] - along**2, 1e-10))
    dust = np.vstack([place.offset[1] - av.mean, place.slopes[1], along, across]) / av.sd
    rows = np.vstack([place.offset[0], place.slopes[0], dust[:-2], modulus_sd, dust[-2:]], dtype="f4")
    return np.where(np.isfinite(rows.sum(axis=0)) & ~refused, rows, np.float32(1))


def widened(told: Told, misfit: np.ndarray) -> Told:
    """The same stars with all their errors larger. `misfit` is their chi-square over POOR_CHI2."""
    factor, root = misfit * (POOR_CHI2 / WIDENED_CHI2), np.zeros((len(misfit), SIZE, SIZE))
    root[:, *LOWER] = told.known[SIZE:-3].T
    whitening = np.linalg.inv(root)
    precision, share = whitening.mT @ whitening, 1 / factor[:, None, None].astype(float)
    # Only the measurements are widened, and not the broad Gaussian that they come multiplied by.
    covariance = np.linalg.inv(share * precision + (1 - share) * BROAD_PRECISION)
    pull = (
        share * precision @ told.known[:SIZE].T[..., None]
        + (1 - share) * (BROAD_PRECISION @ BROAD_MEAN)[:, None]
    )
    likelihood = Likelihood((covariance @ pull)[..., 0].T, covariance.transpose(1, 2, 0), told.discord)
    known = np.vstack([likelihood.mean, likelihood.root()[LOWER], told.known[-3:]], dtype="f4")
    place = np.vstack([told.place[:-3], told.place[-3:] * np.sqrt(factor)], dtype="f4")
    return Told(known, (told.discord / factor).astype("f4"), told.enrichment, place)
