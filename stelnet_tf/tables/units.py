"""What a column's unit says about its numbers."""

import re
import warnings
from functools import lru_cache

import pandas as pd

from stelnet_tf.tables.names import simplified

# Spellings that need no astropy, or that it does not know.
SPELLINGS = {
    "K": "k kelvin",
    "solLum": "sollum lsun lsol lo llsun solar sun solarluminosity solarluminosities",
    "solRad": "solrad rsun rsol ro rrsun solar sun solarradius solarradii",
    "solMass": "solmass msun msol mo mmsun solar sun solarmass solarmasses",
    "cm/s2": "cms2 cgs",
    "erg/(s cm2)": "ergscm2 ergcm2s cgs",
    "Gyr": "gyr",
}
RESULT_UNITS = {
    r"age_gyr_.*": "Gyr",
    r"mass_.*": "solMass",
    r"teff.*": "K",
    r"log_.*_err|feh.*": "dex",
}


class UnknownUnitError(ValueError):
    """Text that names no unit."""


def units_of(frame: pd.DataFrame) -> dict[str, str]:
    """The units that a table came with, by column."""
    return frame.attrs.get("units", {})


def result_unit(name: str) -> str:
    return next((unit for pattern, unit in RESULT_UNITS.items() if re.fullmatch(pattern, name)), "")


def is_blank(unit: str) -> bool:
    return not unit.strip(" -")


@lru_cache(maxsize=256)
def interpret(unit: str, wanted: str) -> tuple[bool, float]:
    """Whether `unit` is logarithmic, and the size of its physical unit in `wanted`.

    Raises ValueError if it measures something else.
    """
    logarithm = re.fullmatch(r"\[(.*)\]|(?:dex|log(?:10)?) ?(?:\((.*)\)|(.*))", unit.strip(), re.IGNORECASE)
    physical = "".join(logarithm.groups("")) if logarithm else unit.strip()
    spelt = simplified(physical) in SPELLINGS.get(wanted, "").split()
    if spelt or not wanted or physical == wanted or is_blank(physical):
        return bool(logarithm), 1.0
    return bool(logarithm), _size(physical, wanted)


def _size(unit: str, wanted: str) -> float:
    from astropy import units

    for dialect in ("generic", "cds"):
        with warnings.catch_warnings(action="ignore"):
            parsed = units.Unit(unit, format=dialect, parse_strict="silent")
        if not isinstance(parsed, units.UnrecognizedUnit):
            if not isinstance(parsed, units.UnitBase):  # a magnitude converts, but not by a factor
                raise ValueError(unit)
            return float(parsed.to(wanted))
    raise UnknownUnitError(unit)
