"""What is known of a star's distance and extinction before its magnitudes are looked at."""

import math

import numpy as np

from stelnet_tf.kernels import inlined, kernel, packed
from stelnet_tf.stars.state import LN10, Gaussian

GOOD_PARALLAX = 20.0  # sigmas; from here up the distance modulus is Gaussian to a part in a thousand
FAR_PC, FARTHEST_PC = 10_000.0, 100_000.0
NO_PARALLAX = (8.0, 30.0)  # the mean and sd of a distance modulus that says nothing


def modulus_of(parallax_mas: np.ndarray) -> np.ndarray:
    return 10 - 5 * np.log10(parallax_mas)


def distance_pc(modulus: np.ndarray) -> np.ndarray:
    return 10 ** (modulus / 5 + 1)


@np.errstate(all="ignore")
def distance_modulus(parallax: np.ndarray, error: np.ndarray) -> Gaussian:
    """The moments under a prior that is flat in log distance, for parallaxes in mas.

    A poor parallax would let that prior run off to infinity, so there it falls as exp(-d / FAR_PC).
    """
    share = error / parallax
    mean, sd = modulus_of(parallax) + 7.5 / LN10 * share**2, 5 / LN10 * share * (1 + 2 * share**2)
    if (poor := parallax < GOOD_PARALLAX * error).any():
        seen, sigma = parallax[poor], error[poor]
        least = np.maximum(seen - 5 * sigma, 1000 / FARTHEST_PC)
        most = np.maximum(np.maximum(seen, 0) + 5 * sigma, 2 * least)
        true = np.geomspace(least, most, 48)
        log_weight = -(((true - seen) / sigma) ** 2) / 2 - 1000 / true / FAR_PC
        weight = np.exp(log_weight - log_weight.max(axis=0))
        mean[poor] = np.average(modulus_of(true), 0, weight)
        sd[poor] = np.sqrt(np.average((modulus_of(true) - mean[poor]) ** 2, 0, weight)) + 1e-3
    return Gaussian(
        *(np.where(np.isnan(parallax), x, y) for x, y in zip(NO_PARALLAX, (mean, sd), strict=True))
    )


def extinction(av: np.ndarray, error: np.ndarray, modulus: Gaussian) -> Gaussian:
    """The Gaussian that, cut at zero, is the prior on Av: the user's, or else one that widens with distance.

    The Sun lies in a cavity that is almost free of dust. Beyond it, Av grows by about 0.7 mag a kiloparsec
    in the plane, and levels off as a line of sight leaves the disc.
    """
    beyond_cavity = np.maximum(distance_pc(modulus.mean) - 70, 0)
    spread = 0.02 - 1.2 * np.expm1(-beyond_cavity / 1400)
    return Gaussian(np.nan_to_num(av), np.where(np.isnan(av), spread, error))


def cut_at_zero(whole: Gaussian) -> Gaussian:
    """The moments of the part of a Gaussian that lies above zero."""
    given = packed(np.broadcast_arrays(*whole), "f8")
    _cut(given.reshape(2, -1))
    return Gaussian(*given)


@inlined
def cut_moments(mean: float, sd: float) -> tuple[float, float]:
    sigmas = -30.0 if mean < -30 * sd else mean / sd
    pull = math.sqrt(2 / math.pi) * math.exp(-sigmas * sigmas / 2) / math.erfc(-sigmas / math.sqrt(2))
    return sd * (sigmas + pull), sd * math.sqrt(1 - pull * (pull + sigmas))


@kernel
def _cut(moments: np.ndarray) -> None:
    for j in range(moments.shape[1]):
        moments[0, j], moments[1, j] = cut_moments(moments[0, j], moments[1, j])
