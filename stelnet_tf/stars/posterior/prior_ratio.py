"""A changed prior over the model's own."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stelnet_tf.errors import StelnetError
from stelnet_tf.kernels import clip, f32, inlined, kernel, packed
from stelnet_tf.stars.posterior.mixture import LN10, log_limits
from stelnet_tf.stars.posterior.population import Lifetimes, own_prior
from stelnet_tf.stars.posterior.prior_change import NARROWEST, Prior
from stelnet_tf.stars.tracks.ages import to_probit
from stelnet_tf.zoo.format.folder import SavedModel

CELLS = 2048  # a side, of the table that stands for a user's function in compiled code
Limits = tuple[float, float]


class PriorRatio(NamedTuple):
    """Arrays of 32-bit floats, as the kernels take them."""

    age_limits: np.ndarray  # in Gyr
    log_age_limits: np.ndarray
    probit_limits: np.ndarray  # the same, in the model's own coordinate
    log_mass_limits: np.ndarray
    zams: np.ndarray  # log ages, evenly spaced in log mass
    tilts: np.ndarray  # the slope in log age, the log of the IMF's break, and the slopes below and above it
    table: np.ndarray  # the log of a user's weight, as [ages, masses] or [ages, 1]; or empty
    information: np.ndarray  # [nats]: what the change tells of an age that the data say nothing about

    @property
    def depends_on_mass(self) -> bool:
        return bool(self.tilts[2:].any()) or self.table.shape[1] > 1

    def log(self, log_age: np.ndarray, log_mass: np.ndarray) -> np.ndarray:
        found = np.empty(log_age.shape, "f4")
        _log_ratios(self, packed(log_age).ravel(), packed(log_mass).ravel(), found.ravel())
        return found


@inlined
def log_ratios(ratio: PriorRatio, log_age: np.ndarray, log_mass: np.ndarray, out: np.ndarray) -> None:
    """Inside `age_limits`, and up to a constant."""
    (of_age, bend, of_light, of_heavy), (lightest, heaviest) = ratio.tilts, ratio.log_mass_limits
    for j in range(len(out)):
        above = clip(log_mass[j], lightest, heaviest) - bend
        out[j] = of_age * (log_age[j] - f32(9)) + above * (of_light if above < 0 else of_heavy)
    table, (youngest, oldest) = ratio.table, ratio.log_age_limits
    for j in range(len(out) if table.size else 0):
        row = cell_of(log_age[j], youngest, oldest, table.shape[0])
        out[j] += table[row, cell_of(log_mass[j], lightest, heaviest, table.shape[1])]


@inlined
def cell_of(x: float, low: float, high: float, cells: int) -> Any:
    """Always an index of the table, even for NaN."""
    place = (x - low) * (f32(cells) / (high - low))
    return np.uint32(np.int32(clip(place, f32(0), f32(cells - 1)) if place == place else f32(0)))


@kernel
def _log_ratios(ratio: PriorRatio, log_age: np.ndarray, log_mass: np.ndarray, out: np.ndarray) -> None:
    log_ratios(ratio, log_age, log_mass, out)


def ratio_of(prior: Prior, saved: SavedModel) -> tuple[PriorRatio, Limits]:
    """With the ages, in Gyr, to which the new posterior keeps."""
    own, lifetimes = own_prior(saved), Lifetimes.of(saved)
    limits, table = prior.age_limits(own.age_gyr), np.zeros((0, 0))
    if prior.weight:
        limits = _narrowed(limits, _tabulated(prior.weight, limits, lifetimes.log_mass_limits))
        table = _tabulated(prior.weight, limits, lifetimes.log_mass_limits)
        table = table if np.ptp(table, axis=1).any() else table[:, :1]
        table = np.log(table / table.max() + 1e-300)
    low, high = limits
    width = math.sqrt(low * high) * math.log(high / low) if prior.flat_in_log_age else high - low
    steeper = np.subtract(prior.slopes or own.imf_slopes, own.imf_slopes)
    fields = (
        limits,
        log_limits(limits),
        np.where(np.equal(limits, own.age_gyr), (-9, 9), to_probit(np.array(limits), own.age_gyr)),
        lifetimes.log_mass_limits,
        lifetimes.zams,
        [-LN10 * prior.flat_in_log_age, math.log10(own.imf_break), *-LN10 * steeper],
        table,
        math.log((own.age_gyr[1] - own.age_gyr[0]) / width),
    )
    return PriorRatio(*map(packed, fields)), limits


def _tabulated(function: Callable, age_limits: Limits, log_mass_limits: Limits) -> np.ndarray:
    """[ages, masses], at the cells' centres."""
    log_age, log_mass = (
        np.linspace(low, high, 2 * CELLS + 1)[1::2] for low, high in (log_limits(age_limits), log_mass_limits)
    )
    age_gyr, mass = (x.ravel() for x in np.meshgrid(10 ** (log_age - 9), 10**log_mass, indexing="ij"))
    table = np.asarray(function(age_gyr, mass), float)
    if table.shape not in ((), mass.shape) or not (
        np.isfinite(table).all() and table.min() >= 0 < table.max()
    ):
        raise StelnetError(
            "The prior's weight must give one finite value for each age (Gyr) and mass (Msun), never "
            "negative and somewhere above zero. Return a density, not its logarithm."
        )
    return np.broadcast_to(table, mass.shape).reshape(CELLS, CELLS)


def _narrowed(limits: Limits, table: np.ndarray) -> Limits:
    """The ages at which the weight matters for some mass, so that a narrow one is resolved."""
    first, last = np.flatnonzero((table > 1e-6 * table.max(axis=0)).any(axis=1))[[0, -1]]
    low, high = np.geomspace(*limits, CELLS + 1)[[first, last + 1]]
    return float(min(low, high / NARROWEST)), float(high)
