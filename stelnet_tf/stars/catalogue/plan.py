"""From a table's columns to the measurements that a model takes."""

import logging
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stelnet_tf import physics
from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.catalogue.forms import INPUTS, STARS, header_of
from stelnet_tf.stars.catalogue.measurements import Measurements
from stelnet_tf.stars.observables import BANDS, OBSERVABLES, STAGES
from stelnet_tf.tables.cells import EMPTY
from stelnet_tf.tables.columns import Source, first_given, quick_cells, sampled
from stelnet_tf.tables.matching import Header, listed

log = logging.getLogger("stelnet_tf")
# The fewest stars, and the least gap in log L, that show a luminosity and a radius to be at odds.
COMPARED_STARS, DISCORD_DEX = 10, 0.5
WORDS = {
    "stage": {stage: code for code, stage in enumerate(STAGES)} | {"rc": STAGES.index("clump")},
    "single": {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0},
}
SIZES = [name for name, o in OBSERVABLES.items() if o.scaling and (o.scaling.lum or o.scaling.mass)]
CORE = ("teff", "log_l", "radius")


@dataclass(frozen=True)
class ColumnPlan:
    """The columns chosen for a table, which serve for every chunk of it."""

    sources: Mapping[str, Source]
    words: Mapping[str, Hashable]  # the columns of `stage` and `single`
    strict: tuple[str, ...]  # the quantities over which a doubt stops the run
    notes: tuple[str, ...]
    typed: bool
    verdicts: tuple[Hashable, ...] = ()  # the flags that a model of spectra gave its estimates

    @property
    def names(self) -> list[Hashable]:
        names = (name for source in self.sources.values() for name in source.names)
        return list(dict.fromkeys((*names, *self.words.values(), *self.verdicts)))

    def describe(self) -> str:
        used = [source.describe() for source in self.sources.values()]
        used += [f"{key} = {name}" for key, name in self.words.items()]
        return ".\n".join(["Columns: " + ", ".join(used), *self.notes])

    def check(self, frame: pd.DataFrame, at_least: int = 1) -> None:
        """Stop if a column with at least this many values contradicts its name."""
        for quantity in self.strict:
            self.sources[quantity].check(frame, at_least)
        _check_radius(self.sources, frame, at_least)

    @np.errstate(all="ignore")
    def measure(self, frame: pd.DataFrame) -> Measurements:
        cells = quick_cells(frame)
        found: dict[str, Any] = {}  # a value and an error for each quantity
        bad, (invalid, ignored) = {}, np.zeros((2, len(frame)), bool)
        for name, source in self.sources.items():
            entry = OBSERVABLES.get(name)
            value, error, _, bad[name], spoilt = source.read(cells, log=bool(entry and entry.unit == "dex"))
            if entry and source.floor:  # where no error is given, the default stands unless it is less
                default = entry.default_error * (value if entry.relative else 1 + 0 * value)
                error = np.where(first_given(error, default) < source.floor, source.floor, error)
            for column in self.verdicts:  # an unconstrained estimate is a guess, and no measurement
                guess = frame[column].astype("str").str.contains(f"{name}_unconstrained", na=False)
                value, error = np.where(guess, np.nan, [value, error])
            found[name], ignored = (value, error), ignored | bad[name] | spoilt
        if ignored.any():
            good = {name: ~np.isnan(value) for name, (value, _) in found.items()}
            invalid = _can_place({name: good[name] | bad[name] for name in good}) & ~_can_place(good)
        _fill_gaps(found, np.broadcast_to(np.nan, (2, len(frame))))
        if invalid.any():
            found = {name: np.where(invalid, np.nan, pair) for name, pair in found.items()}
        stage, single = (_codes(frame, self.words.get(key), WORDS[key]) for key in WORDS)
        ignored = (ignored | (stage < 0) | (single < 0)) & ~invalid
        values, errors = ({name: pair[part] for name, pair in found.items()} for part in (0, 1))
        return Measurements(values, errors, stage.clip(0), single > 0, invalid, ignored, self.typed)


def match_columns(
    frame: pd.DataFrame, columns: Mapping[str, str] | None = None, *, at_least: int = 1
) -> ColumnPlan:
    """Choose and check a table's columns. `columns` maps standard names, such as "teff", to its own."""
    header, typed = header_of(frame, columns), bool(frame.attrs.get("typed"))
    sources, doubts, strict, cells = {}, {}, [], quick_cells(frame)
    for quantity in filter(header.best.get, INPUTS):
        plain = header.meanings[header.best[quantity][0]].rank == 0
        if typed or header.is_chosen(quantity) or (plain and quantity in (*CORE, "feh", "logg")):
            strict.append(quantity)
        try:
            if source := header.source(quantity, frame):
                source.check(cells, at_least)
                sources[quantity] = source
        except StelnetError as error:
            doubts[quantity] = str(error)
    for one, partners in (("theta", {"fbol"}), ("fbol", {"theta", "parallax_mas"})):
        if not partners & sources.keys():
            sources.pop(one, None)
    if not ("teff" in sources and sources.keys() & CORE[1:]):
        strict += CORE
    usable = _can_place(dict.fromkeys(sources, True))
    if fatal := [doubt for quantity, doubt in doubts.items() if quantity in strict or not usable]:
        raise StelnetError(" ".join(fatal))
    words = {key: name for key in WORDS if (name := header.identifier(key)) is not None}
    unused = header.unused(tuple(INPUTS), tuple(name for source in sources.values() for name in source.names))
    if not usable or (typed and any("its unit" in text for text in unused)):
        raise _unusable(header, sources, unused)
    _check_radius(sources, frame, at_least)
    notes = [f"Not used: {listed(unused)}"] * bool(unused and not typed)
    notes += [f"Left out {quantity}: {doubt.removesuffix('.')}" for quantity, doubt in doubts.items()]
    verdicts = tuple(name for name in ("flag", "flag_input") if name in frame and "teff_model_err" in frame)
    checked = tuple(name for name in sources if name in strict)
    return ColumnPlan(sources, words, checked, tuple(notes), typed, verdicts)


def measure(frame: pd.DataFrame, columns: Mapping[str, str] | None = None) -> Measurements:
    plan = match_columns(frame, columns)
    for note in plan.notes:
        log.log(logging.WARNING if note.startswith("Left") else logging.INFO, "%s.", note)
    return plan.measure(frame)


def _fill_gaps(found: dict[str, Any], blank: np.ndarray) -> None:
    """Teff and L from a bolometric flux where a row lacks them, and a colour only where it lacks a band."""
    theta, fbol = found.pop("theta", None), found.pop("fbol", None)
    teff, log_l, radius, parallax = (found.get(name, blank) for name in (*CORE, "parallax_mas"))
    if theta:
        found["teff"] = np.where(np.isnan(teff[0]), physics.teff_with_error(theta, fbol), teff)
    if fbol and parallax is not blank:
        lacking = np.isnan(log_l[0]) & np.isnan(radius[0]) & (parallax[0] > 0)
        found["log_l"] = np.where(lacking, physics.log_l_from_flux(parallax, fbol), log_l)
    if found.keys() >= {"bp_rp", "gaia_bp", "gaia_rp"}:
        found["bp_rp"] = np.where(np.isnan(found["gaia_bp"][0] + found["gaia_rp"][0]), found["bp_rp"], np.nan)


def _can_place(has: Mapping[str, Any]) -> Any:
    """Whether there are two facts that fix a place on the HR diagram, for a table or for each row."""

    def count(*names: str) -> Any:
        return sum(np.asarray(has.get(name, False), int) for name in names)

    bands, flux = count(*BANDS), count("fbol")
    temperature = count("teff") + (bands + count("bp_rp") > 1) + flux * count("theta") > 0
    return count(*SIZES) + (count("parallax_mas") * (bands + flux) > 0) + temperature > 1


def _codes(frame: pd.DataFrame, name: Hashable, codes: Mapping[str, int]) -> np.ndarray:
    """The code of each cell: 0 where it is empty, and -1 where it is an unknown word."""
    if name is None:
        return np.zeros(len(frame), np.int8)
    places, cells = pd.factorize(frame[name])
    texts = [str(cell).strip().lower().removesuffix(".0") for cell in cells]
    return np.array([*(codes.get(text, -(text not in EMPTY)) for text in texts), 0], np.int8)[places]


@np.errstate(all="ignore")
def _check_radius(sources: Mapping[str, Source], frame: pd.DataFrame, at_least: int) -> None:
    """The log L of giants would pass for L, and a planet's radius for its star's, if taken alone."""
    if len(frame) < COMPARED_STARS or not sources.keys() >= set(CORE):
        return
    frame, (teff, lum, radius) = sampled(frame), (sources[quantity] for quantity in CORE)
    implied = physics.log_l_from_radius(radius.read(frame)[:2], teff.read(frame)[:2])[0]
    gaps = np.abs(lum.read(frame, log=True).value - implied)
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) >= max(COMPARED_STARS, at_least) and np.quantile(gaps, 0.2) > DISCORD_DEX:
        other = "lum" if lum.column.log else "log_l"
        raise StelnetError(
            f"'{lum.column.name}' and '{radius.column.name}' disagree by {np.median(gaps):.1f} dex in "
            f"luminosity. If the first is really {other}, pass --column {other}={lum.column.name}; "
            "if the second is not the star's radius in Rsun, pass --column radius= to ignore it."
        )


def _unusable(header: Header, sources: Mapping[str, Source], unused: list[str]) -> StelnetError:
    stems = (
        (h.name, STARS.named(re.sub("[12abps]$", "", h.key), False)) for h in header.headings if not h.role
    )
    pair = [(name, found[0].form.key) for name, found in stems if found and found[0].quantity == "teff"]
    if len(pair) == 2 and "teff" not in sources:
        (first, key), (second, _) = pair
        return StelnetError(
            f"'{first}' and '{second}' suggest two stars a row. Give each star its own row, or run once "
            f"for each, with --column '{key}={first}' and a --column for that star's luminosity."
        )
    lack, remedy = "luminosity or radius", "lum=NAME (Lsun), --column log_l=NAME or --column radius=NAME"
    if "teff" not in sources:
        lack, remedy = "Teff", "teff=NAME (K) or --column log_teff=NAME"
    return StelnetError(
        f"No {lack} among the columns ({header.listing()}), nor magnitudes with a parallax. "
        f"{f'Not used: {listed(unused)}. ' * bool(unused)}Name one with --column {remedy}."
    )
