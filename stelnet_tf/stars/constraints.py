"""Which of a row's measurements count, and with what errors. No TensorFlow."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from stelnet_tf.stars.catalogue.measurements import Measurements
from stelnet_tf.stars.observables import BANDS, OBSERVABLES, STAGES, TEFF_SUN
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.photometry.place import distance_modulus, extinction
from stelnet_tf.stars.photometry.reduction import COLOURS, Magnitudes, Place, reduce
from stelnet_tf.stars.posterior.flags import Flag
from stelnet_tf.stars.state import (
    LINEAR,
    LN10,
    SIZE,
    Gaussian,
    Likelihood,
    chi_square_form,
    sigma_of,
    slopes,
    to_linear,
)
from stelnet_tf.zoo.format.config import ModelConfig
from stelnet_tf.zoo.format.world import AlphaTrend, DnuFactors, WorldSpec

POOR_PARALLAX = 5.0  # sigmas
# Detectors saturate at about these magnitudes, and the errors that catalogues give do not always show it.
SATURATION = {
    "gaia_g": 4.0,
    "gaia_bp": 3.5,
    "gaia_rp": 3.0,
    "j": 4.5,
    "h": 4.0,
    "ks": 3.5,
    "wise_w1": 8.0,
    "wise_w2": 7.0,
}
SATURATION |= {
    band: 14.0 if band.startswith("sdss") else 13.0 for band in BANDS if band.startswith(("sdss", "ps1"))
}
SATURATED_ERROR = 0.2
CLUMP_DNU_UHZ = (2.5, 10.0)
DNU_TEFF = (5100.0, TEFF_SUN, 6300.0)  # the factors for cool and hot stars fade to 1 at the Sun


@dataclass(frozen=True)
class Constraints:
    """What is used of some stars' measurements. Arrays have the stars last, and NaN for an absent term."""

    names: tuple[str, ...]  # of the measurements that are linear in the state
    values: np.ndarray  # [names, stars], as `state.to_linear` gives them
    sigmas: np.ndarray
    magnitudes: Magnitudes | None
    parallax: np.ndarray  # [2, stars]: the value and its error
    enrichment: np.ndarray  # [stars]: what alpha elements add to [Fe/H], for tracks of the solar mixture
    stage: np.ndarray
    single: np.ndarray
    flags: np.ndarray

    def __len__(self) -> int:
        return len(self.flags)

    def take(self, rows: slice | np.ndarray) -> Self:
        arrays = {f.name: getattr(self, f.name)[..., rows] for f in fields(self) if f.type is np.ndarray}
        return type(self)(
            names=self.names, magnitudes=self.magnitudes and self.magnitudes.take(rows), **arrays
        )

    @property
    def rows(self) -> np.ndarray:
        """[names, SIZE]: how each measurement follows the state."""
        return np.array([slopes(name) for name in self.names]).reshape(-1, SIZE)

    def form(self, corrections: Corrections) -> tuple[np.ndarray, Place | None]:
        """The chi-square form of all the measurements and, if any star has magnitudes, the stars' places."""
        form = chi_square_form(self.rows, self.values, self.sigmas)
        if self.magnitudes is None:
            return form, None
        rows = np.flatnonzero(np.isfinite(self.magnitudes.values).any(axis=0))
        if len(rows) == len(self) > 0:
            of_magnitudes, place = reduce(corrections, self.magnitudes, form)
            return form + of_magnitudes, place
        place = Place.unknown(len(self))
        if len(rows):
            of_magnitudes, found = reduce(corrections, self.magnitudes.take(rows), form[..., rows])
            form[..., rows] += of_magnitudes
            for whole, part in zip(place, found, strict=True):
                whole[..., rows] = part
        return form, place

    def likelihood(self, corrections: Corrections) -> Likelihood:
        return Likelihood.of(self.form(corrections)[0])


def used_rows(stars: Measurements) -> dict[str, np.ndarray]:
    """For each measurement that the table has, the rows in which it counts.

    Catalogues repeat one measurement as a luminosity, a radius and magnitudes. Counting it twice would give
    false precision, so only what a user has typed is all used.
    """
    used = {name: np.isfinite(values) & ~stars.invalid for name, values in stars.values.items()}
    never = np.zeros(len(stars), bool)

    def has(*names: str) -> np.ndarray:
        return np.logical_or.reduce([never, *(used[name] for name in names if name in used)])

    def drop(rows: np.ndarray, *names: str) -> None:
        used.update({name: used[name] & ~rows for name in names if name in used})

    for colour, (blue, red) in COLOURS.items():
        drop(has(blue) & has(red), colour)
    if not stars.typed:
        if "radius" in used and "log_l" in used:
            # The one that was derived from the other carries the error of Teff too.
            of_radius = 2 * stars.error("radius") / stars.value("radius") / LN10
            prefers_radius = of_radius < np.nan_to_num(stars.error("log_l"), nan=np.inf)
            both = has("teff") & has("radius") & has("log_l")
            drop(both & prefers_radius, "log_l")
            drop(both & ~prefers_radius, "radius")
        drop(has("teff") & has("log_l", "radius") | has("log_l") & has("radius"), *BANDS, *COLOURS)
        drop(has(*BANDS) & has("parallax_mas"), "log_l", "radius")
    drop(~has(*BANDS), "parallax_mas")
    drop(~has(*BANDS, *COLOURS), "av")
    return used


@np.errstate(all="ignore")
def constrain(stars: Measurements, config: ModelConfig) -> Constraints:
    flags = Flag.INVALID.where(stars.invalid) | Flag.IGNORED_VALUE.where(stars.ignored)
    taken: dict[str, Gaussian] = {}
    world = config.world or WorldSpec()
    for name, rows in used_rows(stars).items():
        observable = OBSERVABLES[COLOURS.get(name, (name,))[0]]
        value = np.where(rows, stars.value(name), np.nan)
        error = stars.error(name) / value if observable.relative else stars.error(name)
        flags |= Flag.ASSUMED_ERRORS.where(rows & np.isnan(error))
        if observable.blended:  # a looser [Fe/H] or log g than the largest says next to nothing either way
            flags |= Flag.LARGE_ERRORS.where(rows & (error > observable.largest_error))
        saturated = value < SATURATION.get(name, -np.inf)
        flags |= Flag.SATURATED.where(saturated)
        error = np.where(
            np.isnan(error), np.where(saturated, SATURATED_ERROR, observable.default_error), error
        )
        if name in world.saturated_errors:
            error = np.where(saturated, np.maximum(error, world.saturated_errors[name]), error)
        if observable.name in world.model_errors:
            error = np.hypot(error, world.model_errors[observable.name])
        error = np.clip(error, observable.error_floor, observable.largest_error)
        taken[name] = Gaussian(value, error * 2**0.5 if name in COLOURS else error)

    absent = Gaussian(*np.full((2, len(stars)), np.nan))
    if "dnu_uhz" in taken:
        dnu = taken["dnu_uhz"]
        ratio = dnu_correction(taken.get("teff", absent).mean, stars.stage, dnu.mean, world.dnu_factors)
        taken["dnu_uhz"] = Gaussian(dnu.mean / ratio.mean, np.hypot(dnu.sd, ratio.sd))
    alpha_fe = taken.get("alpha_fe", absent)
    if world.alpha_trend and "feh" in taken:
        alpha_fe = or_usual_alpha(alpha_fe, taken["feh"].mean, world.alpha_trend)
    enrichment = enrichment_of(alpha_fe)
    if "feh" in taken:
        feh, error = taken["feh"].mean + enrichment.mean, np.hypot(taken["feh"].sd, enrichment.sd)
        low, high = config.valid_range["feh"]
        flags |= Flag.GRID_EDGE.where((feh < low) | (feh > high))
        taken["feh"] = Gaussian(np.clip(feh, low - 3 * error, high + 3 * error), error)
    if "teff" in taken:
        teff, error = taken["teff"]
        taken["teff"] = Gaussian(teff * lopsided(error), error)

    names, parallax = tuple(name for name in LINEAR if name in taken), taken.get("parallax_mas", absent)
    flags |= Flag.POOR_PARALLAX.where(parallax.mean < POOR_PARALLAX * parallax.sd)
    magnitudes = None
    if bands := [name for name in (*BANDS, *COLOURS) if name in taken]:
        modulus = distance_modulus(*parallax)
        values, errors = np.array([taken[band] for band in bands]).swapaxes(0, 1)
        magnitudes = Magnitudes(bands, values, errors, modulus, extinction(*taken.get("av", absent), modulus))
    return Constraints(
        names,
        np.array([to_linear(name, taken[name].mean) for name in names]).reshape(len(names), len(stars)),
        np.array([sigma_of(name, taken[name].sd) for name in names]).reshape(len(names), len(stars)),
        magnitudes,
        np.array(parallax),
        enrichment.mean,
        stars.stage,
        stars.single,
        flags,
    )


def lopsided(share: np.ndarray) -> np.ndarray:
    """An error that is Gaussian in Teff centres, in log Teff, on the measured value times this."""
    return 1 - 1.25 * np.minimum(share, 0.15) ** 2


def or_usual_alpha(alpha_fe: Gaussian, feh: np.ndarray, trend: AlphaTrend) -> Gaussian:
    """Where [alpha/Fe] is not given, that of the Galaxy's stars of this [Fe/H]."""
    usual = (np.interp(feh, trend.feh, x) for x in (trend.mean, trend.sigma))
    return Gaussian(*(np.where(np.isnan(alpha_fe.mean), *pair) for pair in zip(usual, alpha_fe, strict=True)))


def enrichment_of(alpha_fe: Gaussian) -> Gaussian:
    """[M/H] less [Fe/H]: an alpha-rich star evolves like a more metal-rich one (Salaris et al. 1993)."""
    alphas = 0.638 * 10**alpha_fe.mean
    return Gaussian(*np.nan_to_num([np.log10(alphas + 0.362), alphas / (alphas + 0.362) * alpha_fe.sd]))


def dnu_correction(
    teff: np.ndarray, stage: np.ndarray, dnu_uhz: np.ndarray, factors: DnuFactors | None = None
) -> Gaussian:
    """The large separation over that of the plain scaling with density, and the error of that ratio.

    It is the fit of White et al. (2011) over its range of Teff, set to 1 for the Sun. Clump stars follow the
    plain scaling (Miglio et al. 2012), so a giant that may be one lies between the two. `factors`
    bring both to real stars.
    """
    white = np.poly1d([-4.29, 4.84, -0.35])
    ratio = np.nan_to_num(white(np.clip(teff, 4700, 6700) / 1e4) / white(TEFF_SUN / 1e4), nan=1)
    stated = np.isin(stage, [STAGES.index("rgb"), STAGES.index("clump")])
    may_be_clump = (dnu_uhz > CLUMP_DNU_UHZ[0]) & (dnu_uhz < CLUMP_DNU_UHZ[1])
    clump = np.where(stated, stage == STAGES.index("clump"), 0.5 * may_be_clump)
    factors = factors or DnuFactors()
    ratio = ratio * np.interp(np.nan_to_num(teff, nan=TEFF_SUN), DNU_TEFF, (factors.cool, 1, factors.hot))
    gap = factors.clump - ratio
    return Gaussian(
        ratio + clump * gap, np.where(np.isnan(teff), 0.015, np.sqrt(clump - clump**2) * np.abs(gap))
    )
