"""Flags, as bits while they are worked out and as words in a summary."""

from enum import IntFlag, auto
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa


class Flag(IntFlag):
    MISSING = auto()
    INVALID = auto()
    OFF_GRID = auto()
    GRID_EDGE = auto()
    POOR_FIT = auto()
    ASSUMED_ERRORS = auto()
    LARGE_ERRORS = auto()
    AGE_UNCONSTRAINED = auto()
    BIMODAL = auto()
    OUTSIDE_CALIBRATION = auto()
    OLDER_THAN_UNIVERSE = auto()
    PRIOR_CONFLICT = auto()
    NON_MEMBER = auto()
    IGNORED_VALUE = auto()
    SATURATED = auto()
    POOR_PARALLAX = auto()
    FEW_SAMPLES = auto()
    UNUSUAL_STAR = auto()

    def where(self, raised: np.ndarray | np.bool) -> np.ndarray:
        return np.multiply(raised, self._value_, dtype=np.uint32)


NO_ANSWER = int(Flag.MISSING | Flag.INVALID | Flag.OFF_GRID)
FEW, TEXT = 100, pd.StringDtype("pyarrow", np.nan)


def answered(bits: np.ndarray) -> np.ndarray:
    return bits & NO_ANSWER == 0


def as_words(bits: np.ndarray) -> pd.api.extensions.ExtensionArray:
    if len(bits) <= FEW:
        return pd.arrays.ArrowStringArray(_texts(bits), dtype=TEXT)
    codes, kinds = pd.factorize(bits)
    return pd.arrays.ArrowStringArray(_texts(kinds).take(codes), dtype=TEXT)


def _texts(bits: np.ndarray) -> pa.Array:
    return pa.array([_text(x) for x in bits.tolist()], pa.large_string())


@cache
def _text(bits: int) -> str:
    return ";".join(str(flag.name).lower() for flag in Flag(bits))
