"""Every model's posterior: Gaussians over an age coordinate and log mass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stelnet_tf.kernels import clip, exp, f32, inlined, kernel, log, normal_cdf, normal_quantile, packed

Array = Any  # numpy's or TensorFlow's
Limits = tuple[float, float] | None  # the youngest and oldest age, in Gyr
LN10 = math.log(10)
NEGLIGIBLE = -80.0  # a log weight whose exponential float32 can still hold
LEAST_SHARE, MOST_SHARE = 1e-11, 1 - 4e-6  # of the age range: what float32 resolves in log age


class Mixture(NamedTuple):
    """Arrays [members, components, stars]. A star's weights add up to 1."""

    log_weight: Array
    age: Array
    mass: Array
    age_sd: Array
    mass_sd: Array
    correlation: Array


@dataclass(frozen=True)
class Layout:
    """What a Mixture's numbers mean."""

    pre: int  # each member's first so many components lie before the ZAMS
    age_limits: Limits  # in Gyr, of probit age; None if the age coordinate is log10 of years
    pooled: bool = False  # one member stands for all, and its widths are their spread


def mixture_of(*phases: Sequence[np.ndarray]) -> Mixture:
    """From the same fields for each phase, but with the logarithms of the widths."""
    mixture = Mixture(
        *(np.concatenate([phase[i] for phase in phases], 1) for i in range(len(Mixture._fields)))
    )
    for width in (mixture.age_sd, mixture.mass_sd):
        np.exp(width, out=width)
    return mixture


def to_logarithm(coordinate: np.ndarray, limits: Limits) -> np.ndarray:
    """log10 of the age in years. Without limits, as for mass, the coordinate is the logarithm already."""
    return coordinate if limits is None else _converted(coordinate, limits, True)


def to_coordinate(logarithm: np.ndarray, limits: Limits) -> np.ndarray:
    return logarithm if limits is None else _converted(logarithm, limits, False)


@inlined
def age_at(probit: float, youngest: float, oldest: float) -> float:
    """In Gyr."""
    return youngest + (oldest - youngest) * clip(normal_cdf(probit), f32(LEAST_SHARE), f32(MOST_SHARE))


@inlined
def probit_at(age_gyr: float, youngest: float, oldest: float) -> float:
    return normal_quantile(
        clip((age_gyr - youngest) / (oldest - youngest), f32(LEAST_SHARE), f32(MOST_SHARE))
    )


@inlined
def log_years(age_gyr: float) -> float:
    return log(age_gyr) * f32(1 / LN10) + f32(9)


def _converted(ages: np.ndarray, limits: tuple[float, float], from_probit: bool) -> np.ndarray:
    found = np.empty(ages.shape, "f4")
    _convert(packed(ages).ravel(), f32(limits[0]), f32(limits[1]), from_probit, found.ravel())
    return found


@kernel
def _convert(ages: np.ndarray, youngest: float, oldest: float, from_probit: bool, out: np.ndarray) -> None:
    for i in range(len(ages) if from_probit else 0):
        out[i] = log_years(age_at(ages[i], youngest, oldest)) if ages[i] == ages[i] else ages[i]
    for i in range(0 if from_probit else len(ages)):
        out[i] = probit_at(exp(f32(LN10) * (ages[i] - f32(9))), youngest, oldest)


def log_limits(limits: tuple[float, float]) -> tuple[float, float]:
    return math.log10(limits[0]) + 9, math.log10(limits[1]) + 9


def flat(array: np.ndarray) -> np.ndarray:
    """[members x components, stars]."""
    return array.reshape(-1, array.shape[-1])
