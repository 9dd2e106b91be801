"""Systems of known age, with binaries and outsiders, as a survey would measure them."""

from typing import Literal

import numpy as np
import pandas as pd

from stelnet_tf.stars.coeval import errors
from stelnet_tf.stars.coeval.sequences import FREQUENCY, Instrument
from stelnet_tf.stars.coeval.sets import TrackSets, living
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.photometry.place import extinction, modulus_of
from stelnet_tf.stars.state import SIZE, Gaussian, from_linear, sigma_of
from stelnet_tf.stars.tracks.world import STAGE_EEPS, points_of
from stelnet_tf.zoo.format.folder import SavedModel

Inputs = Literal["gaia", "teff and luminosity"]
SPECTROSCOPIC = {"teff": 0.015, "log_l": 0.03, "feh": 0.08}  # one sigma; that of Teff is a fraction
GAIA = {"gaia_g": 0.003, "gaia_bp": 0.005, "gaia_rp": 0.005}
PARALLAX_ERROR = 0.02
NONE_DEAD = 7.0  # a log age by which hardly any star has died
FINE = 0.25  # the spacing of the isochrone from which stars are drawn


class Simulator:
    """Draws systems from a model's tracks and colours.

    Args:
        saved: The model.
        inputs: What is measured. "teff and luminosity" includes [Fe/H].
        rng: The source of chance.
        exact: Put the stars exactly on the main set of tracks. Otherwise they have the errors that the fit
            allows for: in the age, in the shape of the isochrone, and each star's own.
    """

    def __init__(
        self, saved: SavedModel, inputs: Inputs, rng: np.random.Generator, *, exact: bool = False
    ) -> None:
        self.sets, self.rng, self.wrongness = TrackSets(saved), rng, float(not exact)
        self.noise = GAIA if inputs == "gaia" else SPECTROSCOPIC
        linear, bands = ((), tuple(GAIA)) if inputs == "gaia" else (tuple(SPECTROSCOPIC), ())
        self.instrument = Instrument(linear, bands, Corrections.of(saved))

    def system(
        self,
        size: int,
        age_gyr: float,
        feh: float = 0.0,
        av: float = 0.0,
        distance_pc: float = 100.0,
        *,
        outsiders: float = 0.05,
        lightest: float = 0.5,
    ) -> pd.DataFrame:
        """`size` stars of over `lightest` Msun, of which about the share `outsiders` are of the field.

        Beside the measurements, the table has each star's `true_mass`, `true_member` and `true_binary`.
        """
        rng, log_age = self.rng, np.log10(age_gyr) + 9
        readings, shares = (x[:, 0] for x in self.sets.clocks(np.array([log_age])))
        clock = self.wrongness * rng.normal(
            log_age - rng.choice(readings, p=shares), np.interp(log_age, *errors.AGE)
        )
        strangers = rng.binomial(size, outsiders)
        groups = [(size - strangers, log_age + clock, feh)]
        groups += [(1, np.log10(rng.uniform(0.1, 10)) + 9, self.usual_feh()) for _ in range(strangers)]
        parts = [self._stars(*group, av, lightest) for group in groups if group[0]]
        values, mass, binary = (np.hstack(x) for x in zip(*parts, strict=True))

        depth_pc = 2.0 if size > 3 else 0.0
        parallax = 1000 / (distance_pc + depth_pc * rng.normal(size=size))
        values += self.instrument.dimming[:, None] * modulus_of(parallax)
        table = {}
        for (name, error), true in zip(self.noise.items(), values, strict=True):
            seen = true + sigma_of(name, np.array(error)) * rng.normal(size=size)
            table[name] = seen if name in GAIA else from_linear(name, seen)
            table[f"{name}_err"] = error * table[name] if name == "teff" else np.full(size, error)
        if self.noise is GAIA:
            offset = self.wrongness * errors.PARALLAX_MAS * rng.normal()
            table["parallax_mas"] = parallax + offset + PARALLAX_ERROR * rng.normal(size=size)
            table["parallax_mas_err"] = np.full(size, PARALLAX_ERROR)
        return pd.DataFrame(table).assign(
            true_mass=mass, true_member=np.arange(size) < size - strangers, true_binary=binary
        )

    def systems(
        self, count: int, size: int, age_gyr: tuple[float, float] = (0.01, 10.0), *, field: bool = False
    ) -> pd.DataFrame:
        """Systems whose ages are even in log, or else the `field`'s, with a `system` and a `true_age_gyr`."""
        rng, parts = self.rng, []
        for system in range(count):
            age = self._field_age(size) if field else np.exp(rng.uniform(*np.log(age_gyr)))
            distance = np.exp(rng.uniform(*np.log((30, 300) if size <= 3 else (100, 2000))))
            dust = extinction(
                np.array(np.nan), np.array(np.nan), Gaussian(modulus_of(1000 / distance), np.array(0))
            )
            av = abs(rng.normal(0, float(dust.sd)))
            stars = self.system(
                size, age, self.usual_feh(), av, distance, outsiders=0.02 if size <= 3 else 0.05
            )
            parts.append(stars.assign(system=system, true_age_gyr=age))
        return pd.concat(parts, ignore_index=True)

    def usual_feh(self) -> float:
        return float(
            np.clip(
                self.rng.normal(self.sets.prior.feh_mean, self.sets.prior.feh_sigma), *self.sets.feh_limits
            )
        )

    def _field_age(self, size: int) -> float:
        """That of a system which was born at a steady rate, and none of whose stars has died."""
        while True:
            age = self.rng.uniform(*self.sets.prior.age_gyr)
            now, at_first = (living(self.sets.isochrone(x, 0.0)) for x in (np.log10(age) + 9, NONE_DEAD))
            if self.rng.random() < (now / at_first) ** size:
                return age

    def _stars(
        self, count: int, log_age: float, feh: float, av: float, lightest: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Absolute readings [names, stars], initial masses, and which stars have a companion."""
        rng, instrument, every = self.rng, self.instrument, self.sets.isochrone(log_age, feh, FINE)
        least = min(np.log10(lightest), every["log_initial_mass"][-1] - 0.05)
        weight = every["weight"].astype(float) * (every["log_initial_mass"] >= least)
        stars = rng.choice(every, count, p=weight / weight.sum())
        state, log_mass = points_of(stars)[:SIZE].astype(float), stars["log_initial_mass"]
        binary = rng.random(count) < np.interp(log_mass, *FREQUENCY)
        dwarfs, lighter = (
            every[every["eep"] <= STAGE_EEPS["rgb"][0]],
            log_mass + np.log10(rng.uniform(0.1, 1, count)),
        )
        companions = np.array(
            [np.interp(lighter, dwarfs["log_initial_mass"], x) for x in points_of(dwarfs)[:SIZE]]
        )
        shines = binary & (lighter > every["log_initial_mass"][0])
        values = instrument.read(
            state, instrument.light(state, av) + shines * instrument.light(companions, av)
        )

        moves, dust = instrument.slopes(state, av)
        own, shared = (
            errors.own_errors(state, moves, dust, av),
            errors.shared_errors(state, moves, instrument, av),
        )
        wrong = (own * rng.normal(size=(len(own), 1, count))).sum(axis=0) + np.tensordot(
            rng.normal(size=len(shared)), shared, 1
        )
        return values + self.wrongness * wrong, 10**log_mass, binary
