"""The one table of what a posterior can tell of a star. No TensorFlow."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.observables import OBSERVABLES
from stelnet_tf.stars.state import State, slopes

PHASES = ("pre", "post")
# A posterior is a mixture of Gaussians over these. `kept` is the log of the current mass over the initial,
# and `dust` is the normal quantile of Av in a Gaussian that is cut at zero.
VARIABLES = ("age", "mass", *State._fields, "kept", "modulus", "dust")
MAX_QUANTILES = 99


@dataclass(frozen=True)
class Quantity:
    """A sum over VARIABLES, plus `offset`. If `is_power`, the quantity is ten to the power of that."""

    unit: str
    label: str  # for plots
    slopes: dict[str, float] = field(default_factory=dict)
    offset: float = 0.0
    is_power: bool = True
    needs_magnitudes: bool = False


def _measurable(name: str, label: str) -> Quantity:
    observable = OBSERVABLES[name]
    assert observable.scaling
    along = {
        variable: float(slope) for variable, slope in zip(State._fields, slopes(name), strict=True) if slope
    }
    solar = math.log10(observable.scaling.solar) if observable.relative else observable.scaling.solar
    return Quantity(observable.unit, label, along, solar, observable.relative)


QUANTITIES = {
    "age_gyr": Quantity("Gyr", "Age (Gyr)", {"age": 1}),
    "mass": Quantity("solMass", r"Mass ($M_\odot$)", {"mass": 1}),
    "current_mass": Quantity("solMass", r"Current mass ($M_\odot$)", {"mass": 1, "kept": 1}),
    "radius": _measurable("radius", r"Radius ($R_\odot$)"),
    "teff": _measurable("teff", r"$T_\mathrm{eff}$ (K)"),
    "log_l": _measurable("log_l", r"$\log L/L_\odot$"),
    "logg": _measurable("logg", r"$\log g$"),
    "feh": _measurable("feh", "[Fe/H]"),
    "density_gcc": _measurable("density_gcc", r"Density (g cm$^{-3}$)"),
    "distance_pc": Quantity("pc", "Distance (pc)", {"modulus": 0.2}, 1.0, needs_magnitudes=True),
    "av": Quantity("mag", r"$A_V$ (mag)", {"dust": 1}, is_power=False, needs_magnitudes=True),
}
AGE_AND_MASS = ("age_gyr", "mass")
USUAL_QUANTILES = (0.16, 0.5, 0.84)


def chosen_quantities(
    names: str | Iterable[str] | None, every: Sequence[str] = tuple(QUANTITIES)
) -> tuple[str, ...]:
    """Checked names, from a list or from text such as "mass,radius" or "all"."""
    if names is None:
        return AGE_AND_MASS
    wanted = [str(name).strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    if wanted == ["all"]:
        return tuple(every)
    if unknown := [name for name in wanted or [""] if name not in QUANTITIES]:
        raise StelnetError(
            f"There is no quantity {unknown[0]!r}. Choose from {', '.join(QUANTITIES)}, or all."
        )
    return tuple(dict.fromkeys(wanted))


def chosen_quantiles(levels: str | float | Iterable[float] | None) -> tuple[float, ...]:
    """Checked levels in rising order, from numbers or from text such as "0.05,0.5,0.95"."""
    if levels is None:
        return USUAL_QUANTILES
    try:
        found = np.unique(np.array(levels.split(",") if isinstance(levels, str) else levels, float).round(8))
    except (ValueError, TypeError):
        found = np.array([np.nan])
    if not (0 < len(found) <= MAX_QUANTILES and ((found >= 1e-4) & (found <= 1 - 1e-4)).all()):
        raise StelnetError(
            f"The quantiles are {levels!r}. Give up to {MAX_QUANTILES} numbers from 0.0001 to 0.9999, "
            "such as 0.05, 0.5 and 0.95."
        )
    return tuple(found.tolist())


@lru_cache(maxsize=1024)
def unit_of(column: str) -> str:
    """Of a summary's column."""
    units = {name: quantity.unit for name, quantity in QUANTITIES.items()} | {
        "log_age": "dex",
        "log_mass": "dex",
    }
    return next((unit for name, unit in units.items() if column.startswith(f"{name}_")), "")


@lru_cache(maxsize=1024)
def column_name(quantity: str, level: float) -> str:
    """Such as `mass_p50`, or `mass_p2.5`."""
    return f"{quantity}_p{round(100 * level, 6):g}"


def quantities_in(columns: Iterable[str]) -> list[str]:
    """Those whose medians are among a summary's columns, in the columns' order."""
    medians = {column_name(name, 0.5): name for name in QUANTITIES}
    return [medians[column] for column in columns if column in medians]
