"""What can be worked out of a chunk's posterior.

A quantity is solved for in its coordinate: the layout's for age, or else the sum that `Quantity` gives.
"""

import math
from typing import NamedTuple

import numpy as np

from stelnet_tf.learning.kde import mode_and_interval
from stelnet_tf.stars.posterior.mixture import Limits, flat, log_limits, to_coordinate, to_logarithm
from stelnet_tf.stars.posterior.program import Solved
from stelnet_tf.stars.posterior.quantiles import Gaussians, cdf, quantiles
from stelnet_tf.stars.posterior.values import value_of
from stelnet_tf.stars.quantities import USUAL_QUANTILES
from stelnet_tf.stars.state import Gaussian

OTHER_COLUMNS = ("log_age_model_err", "log_mass_model_err", "age_gyr_if_pre_ms", "mass_if_pre_ms")
BINS = 64
Names = tuple[str, ...]


class Joint(NamedTuple):
    """Each component as `mean + loadings @ z`, for unit Gaussians z. Age is in its layout's coordinate."""

    weight: np.ndarray  # [components, stars]
    mean: np.ndarray  # [quantities, components, stars]
    loadings: np.ndarray  # [quantities, z, components, stars]


class Summary(NamedTuple):
    """In the units that users see."""

    quantiles: list[np.ndarray]  # for each quantity, [levels, stars]
    modes: list[np.ndarray]  # for each quantity or for none, [low, mode or high, stars]
    others: list[np.ndarray]  # OTHER_COLUMNS
    usual_ages: np.ndarray  # [USUAL_QUANTILES, stars], for the flags


def joint(solved: Solved, names: Names) -> Joint:
    terms, weight = [solved.quantity(name) for name in names], solved.weight
    loadings = np.zeros((len(terms), max(len(term.loadings) for term in terms), *weight.shape), "f4")
    for rows, term in zip(loadings, terms, strict=True):
        for row, loading in zip(rows, term.loadings, strict=False):
            row[...] = loading
    mean = np.stack([flat(term.mean) for term in terms])
    return Joint(flat(weight), mean, loadings.reshape(*loadings.shape[:2], *mean.shape[1:]))


def summarise(
    names: Names, levels: tuple[float, ...], kde: bool, solved: Solved, uncut_av: Gaussian | None
) -> Summary:
    found, modes, usual_ages = [], [], None
    for name in names:
        gaussians, limits = _marginal(solved, name), solved.layout.age_limits if name == "age_gyr" else None
        logarithms = _logarithms(gaussians, levels, limits)
        found.append(value_of(name, logarithms, uncut_av))
        if levels != USUAL_QUANTILES:
            # Levels that lie closer together than the solver's precision must still come in order.
            np.maximum.accumulate(found[-1], out=found[-1])
        elif name == "age_gyr":
            usual_ages = found[-1]
        if kde:
            usual = (
                logarithms if levels == USUAL_QUANTILES else _logarithms(gaussians, USUAL_QUANTILES, limits)
            )
            edges = _edges(usual, limits)
            probability = np.diff(cdf(gaussians, to_coordinate(edges, limits)), axis=0)
            if name == "av":  # its coordinate is not linear in it
                modes.append(mode_and_interval(value_of(name, edges, uncut_av), probability))
            else:  # a quantity that is a power has its mode per dex
                modes.append(value_of(name, mode_and_interval(edges, probability), uncut_av))
    if usual_ages is None:
        ages = _logarithms(_marginal(solved, "age_gyr"), USUAL_QUANTILES, solved.layout.age_limits)
        usual_ages = value_of("age_gyr", ages, None)
    return Summary(found, modes, [*_model_errors(solved), *_if_young(solved)], usual_ages)


def _marginal(solved: Solved, name: str) -> Gaussians:
    mixture = solved.mixture
    pair = {"age_gyr": (mixture.age, mixture.age_sd), "mass": (mixture.mass, mixture.mass_sd)}.get(name)
    if pair is None:
        term = solved.quantity(name, fully=False)
        pair = term.mean, term.sd
    return Gaussians(*map(flat, (solved.weight, *pair)))


def _logarithms(gaussians: Gaussians, levels: tuple[float, ...], limits: Limits) -> np.ndarray:
    return to_logarithm(quantiles(gaussians, levels), limits)


def _edges(usual: np.ndarray, limits: Limits) -> np.ndarray:
    """[BINS + 1, stars]. Bins are finest at the median, to resolve the main peak beside a far one."""
    low, median, high = usual
    first, last = low - 1.5 * (high - low), high + 1.5 * (high - low)
    if limits:
        youngest, oldest = log_limits(limits)
        first, last = np.maximum(first, youngest), np.minimum(last, oldest - 2e-6)
    scale = np.maximum(np.minimum(median - low, high - median), 1e-4)
    start, end = np.arcsinh((first - median) / scale), np.arcsinh((last - median) / scale)
    return median + scale * np.sinh(start + (end - start) * np.linspace(0, 1, BINS + 1, dtype="f4")[:, None])


def _model_errors(solved: Solved) -> list[np.ndarray]:
    """The standard deviation, between members, of the centres of their posteriors."""
    weight, mixture, members = solved.weight, solved.mixture, len(solved.weight)
    if solved.layout.pooled:
        return [np.sqrt((weight * x**2).sum((0, 1))) for x in (mixture.age_sd, mixture.mass_sd)]
    centres = np.stack([(weight * x).sum(1) for x in (mixture.age, mixture.mass)]) / weight.sum(1)
    centres[0] = to_logarithm(centres[0], solved.layout.age_limits)
    return list(math.sqrt(members / max(members - 1, 1)) * centres.std(1))


def _if_young(solved: Solved) -> list[np.ndarray]:
    """The medians of the pre-ZAMS components, under the model's own prior."""
    own, unfit = solved.own_layout, solved.answer.misfit[0] > 1
    log_weight, age, mass, age_sd, mass_sd = (x[:, : own.pre] for x in solved.answer.mixture[:-1])
    weight = np.exp(log_weight - math.log(len(log_weight)))
    medians = {
        "age_gyr": _logarithms(Gaussians(*map(flat, (weight, age, age_sd))), (0.5,), own.age_limits),
        "mass": _logarithms(Gaussians(*map(flat, (weight, mass, mass_sd))), (0.5,), None),
    }
    return [np.where(unfit, np.nan, value_of(name, x[0], None)) for name, x in medians.items()]
