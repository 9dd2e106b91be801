"""One quantity's columns: reading its value and errors, and checking them against their name."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from stelnet_tf.errors import StelnetError
from stelnet_tf.forms import Form
from stelnet_tf.tables.cells import numbers

LN10 = float(np.log(10))
CHECKED_ROWS = 2000
SIDES = ("below", "above")
_NINES = np.array([9, 99, 999, 9999, 99999])[:, None] + [0, 0.9, 0.99, 0.999]
PLACEHOLDERS = -np.r_[_NINES.round(3), _NINES.astype("f4")]
FEW_CELLS = 1000
Rows = TypeVar("Rows", pd.DataFrame, pd.Series)
Cells: TypeAlias = pd.DataFrame | Mapping[Hashable, np.ndarray]


class Column(NamedTuple):
    """A column whose cell x stands for `scale` * x, or `scale` * 10**x, in the form's unit."""

    name: Hashable
    log: bool
    scale: float
    relative: bool = False  # an error that is a part of its value


class Reading(NamedTuple):
    """Arrays of shape [rows]. The value is NaN where it is `bad`; where it is `spoilt`, an error was."""

    value: np.ndarray
    below: np.ndarray
    above: np.ndarray
    bad: np.ndarray
    spoilt: np.ndarray


@dataclass(frozen=True)
class Source:
    """The column that gives a quantity, and its companions by their role in `names.ROLES`."""

    form: Form
    column: Column
    companions: Mapping[str, Column]
    siblings: Sequence[Form]  # every form of the quantity
    floor: float = 0
    null: float | None = None

    @property
    def names(self) -> list[Hashable]:
        return [self.column.name, *(column.name for column in self.companions.values())]

    def describe(self) -> str:
        value, *errors = map(str, self.names)
        notes = ["log10"] * (self.column.log and not self.form.log)
        notes += [f"times {self.column.scale:.4g}"] * (self.column.scale != 1)
        notes += [f"errors from {', '.join(errors)}"] * bool(errors)
        notes += [f"error at least {self.floor:g}"] * (self.floor > 0)
        return f"{self.form.key} = {value}" + (f" ({'; '.join(notes)})" if notes else "")

    @np.errstate(all="ignore")
    def read(self, frame: Cells, *, log: bool = False, sides: bool = False) -> Reading:
        """Values in the unit of the quantity's first form, or their log10, and their one-sigma errors.

        Unless `sides`, the errors below and above are averaged.
        """
        value, below, above, bad, spoilt = self._as_written(frame)
        if not sides and below is not above:
            below = above = (below + above) / 2
        scale = self.column.scale * self.form.scale
        if self.column.log and not log:
            value = 10**value
            errors = (1 - 10**-below, 10**above - 1) if sides else (below * LN10, above * LN10)
            below, above = (error * value for error in errors)
        elif log and not self.column.log:
            value, (below, above) = np.log10(value), [below / (value * LN10)] * 2
        if scale != 1 and not log:
            value, below, above = value * scale, below * scale, above * scale
        return Reading(value + np.log10(scale) if log and scale != 1 else value, below, above, bad, spoilt)

    def settled(self, frame: pd.DataFrame) -> Self:
        """Columns such as `teff_lower` hold bounds in some tables, and distances from the value in others."""
        if "p16" not in self.companions:
            return self
        sample, others = sampled(frame), dict(self.companions)
        sides = dict(zip(SIDES, (others.pop("p16"), others.pop("p84")), strict=True))
        value, low, high = (numbers(sample[column.name]) for column in (self.column, *sides.values()))
        far = np.abs((low + high) / 2 - value) > 3 * (high - low).clip(0) + 0.1 * np.abs(value)
        alike = sides["below"][1:] == self.column[1:]
        if alike and np.count_nonzero(far) > np.count_nonzero(np.isfinite(low + high + value)) / 2:
            return replace(self, companions=dict(reversed(sides.items())) | others)
        return self

    def check(self, frame: Cells, at_least: int = 1) -> None:
        """Stop if the column as a whole, given this many values, is not what its name says."""
        cells = sampled(whole := frame[self.column.name])
        if len(cells) < len(whole) and cells.isna().mean() > 0.9:
            cells = sampled(pd.Series(whole).dropna())
        values = numbers(cells)
        if np.count_nonzero(values == values) >= at_least:
            errors = (column.name for role, column in self.companions.items() if role != "limit")
            for column in (cells, *(sampled(frame[name]) for name in errors)):
                _check_text(column)
            void = [np.inf, self.null or np.inf, *[9.99, 99, 99.9, 99.99] * self.column.log]
            self._check_scale(values[(values > -9) & (values != np.array(void)[:, None]).all(axis=0)])

    def _as_written(self, frame: Cells) -> Reading:
        value = self._numbers(frame, self.column)
        bad, spoilt = ~self._within(value, self.form.possible) | _is_void(value), np.zeros(len(value), bool)
        given: dict[str, np.ndarray] = {}
        for role, column in self.companions.items():
            if role == "limit":
                bad |= (
                    pd.Series(frame[column.name])
                    .astype("str")
                    .str.contains(r"[<>≤≥]|^-?1(?:\.0)?$|True", na=False)
                    .to_numpy()
                )
                continue
            cells = self._numbers(frame, column)
            void = _is_void(cells)
            if role[0] != "p" and (negative := cells < 0).any():
                void |= cells == -1
                # A lower error may carry a minus sign, so -99 is a placeholder only where the upper one is.
                if role == "below" or (role == "err" and "above" in given):
                    void &= np.isnan(given.get("above", np.nan))
                elif role != "snr":
                    bad |= negative & ~void
                cells = np.abs(cells)
            cells, spoilt = np.where(void, np.nan, cells) if void.any() else cells, spoilt | void
            given[role] = self._in_own_terms(cells, role, value)
        error = first_given(*map(given.get, ("err", "sigma", "snr")), size=len(value))
        below, above = (first_given(given.get(side), error) for side in SIDES)
        if "p16" in given:
            low, high = given["p16"], given["p84"]
            bad |= high < low
            inside, half = (low <= value) & (value <= high), (high - low) / 2
            below = first_given(np.where(inside, value - low, half), below)
            above = first_given(np.where(inside, high - value, half), above)
        bad, spoilt = bad & (value == value), spoilt & (value == value)
        if bad.any():
            value, below, above = np.where(bad, np.nan, [value, below, above])
        return Reading(value, first_given(below, above), first_given(above, below), bad, spoilt)

    def _numbers(self, frame: Cells, column: Column) -> np.ndarray:
        cells = numbers(frame[column.name])
        return cells if self.null is None else np.where(cells == self.null, np.nan, cells)

    def _in_own_terms(self, cells: np.ndarray, role: str, value: np.ndarray) -> np.ndarray:
        """An error or a bound, in the terms of the value's column."""
        own, column = self.column, self.companions[role]
        ratio = column.scale / own.scale
        if role == "snr" or column.relative:
            share = 1 / cells if role == "snr" else cells * column.scale
            return share * (1 / LN10 if own.log else 2.5 / LN10 if self.form.unit == "mag" else np.abs(value))
        if column.log == own.log and ratio == 1:
            return cells
        if role in ("p16", "p84"):
            linear = (10**cells if column.log else cells) * ratio
            return np.log10(linear) if own.log else linear
        if own.log:
            return cells if column.log else cells * ratio / (10**value * LN10)
        return cells * value * LN10 if column.log else cells * ratio

    def _check_scale(self, values: np.ndarray) -> None:
        log, form = self.column.log, self.form
        possible = values if log else values[values > form.possible[0]]
        if not len(possible) and len(values) < 2:
            return
        if self._within(values, form.usual).all():
            return
        other = next((f for f in self.siblings if f.log != log), None)
        if other and self._fits(values, other):
            kind = "a logarithm" if other.log else "a linear value"
            remedy = f"which looks like {kind}. If so, rename it '{other.key}' or pass --column {other.key}="
            remedy += f"{self.column.name}; if not, write plain numbers in {form.unit}."
        elif len(possible) and not self._within(np.sort(possible)[len(possible) // 2], form.usual):
            expected = f"log10({form.unit or 'ratio to the Sun'})" if log else form.unit
            remedy = f"which cannot be {self.siblings[0].key} in {expected}. Convert it to that unit, or "
            remedy += f"name another column with --column {form.key}=NAME."
        else:
            return
        low, high = values.min(), values.max()
        span = f"is {low:.4g}" if low == high else f"runs from {low:.4g} to {high:.4g}"
        raise StelnetError(f"'{self.column.name}' {span}, {remedy}")

    def _within(self, cells: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
        """Whether cells, read as the column's name and unit say, lie between limits in the form's terms."""
        low, high = (x if self.form.log else x / self.column.scale for x in limits)
        if self.column.log and self.form.log:
            low, high = (x - math.log10(self.column.scale) for x in limits)
        elif self.column.log:
            low, high = (math.log10(max(x, 1e-300)) for x in (low, high))
        return (low < cells) & (cells < high)

    def _fits(self, values: np.ndarray, other: Form) -> bool:
        """Whether the values make sense only in the other form. One or two bad cells prove nothing."""
        usual = self._within(values, self.form.usual)
        if np.mean((other.usual[0] < values) & (values < other.usual[1])) < 0.95:
            return False
        strays = values[~usual]
        if strays.min() > 0 and len(strays) > len(values) / 2:
            return True
        return len(np.unique(strays[strays % 1 != 0])) >= 2 and len(strays) >= 0.05 * len(values)


def quick_cells(frame: pd.DataFrame) -> Cells:
    """A few rows as plain arrays, since finding a column in pandas takes longer than reading it."""
    if frame.size <= FEW_CELLS and (values := frame.to_numpy()).dtype.kind in "fi":
        return dict(zip(frame.columns.tolist(), values.T, strict=True))
    return frame


def sampled(rows: Rows) -> Rows:
    step = len(rows) // CHECKED_ROWS
    return rows.iloc[::step] if step > 1 else rows


def first_given(*choices: np.ndarray | None, size: int = 0) -> np.ndarray:
    """Row by row, the first that is neither NaN nor None."""
    given = [cells for cells in choices if cells is not None] or [np.full(size, np.nan)]
    return reduce(lambda one, other: one if one is other else np.where(np.isnan(one), other, one), given)


def _is_void(cells: np.ndarray) -> np.ndarray:
    """Text, or a placeholder such as -9.99 or -999."""
    void, low = np.isinf(cells), cells <= -9
    return void | np.isin(cells, PLACEHOLDERS) if low.any() else void


def _check_text(cells: pd.Series) -> None:
    if cells.dtype.kind in "fiu":
        return
    values = numbers(cells)
    texts = cells[np.isinf(values)].astype("str")
    texts = texts[~texts.str.match(r"\s*[<>≤≥]")]
    unread = len(texts) > np.isfinite(values).sum()
    if unread and (texts.nunique() > 1 or any(map(str.isdigit, texts.iloc[0]))):
        raise StelnetError(
            f"'{cells.name}' holds text such as {texts.iloc[0][:40]!r}. Write plain numbers, "
            "with a decimal point and without units, errors or thousands separators."
        )
