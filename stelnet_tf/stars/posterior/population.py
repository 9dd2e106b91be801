"""The population that a model assumes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stelnet_tf.errors import StelnetError
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import TrackPrior

KNOTS = 256


@dataclass(frozen=True)
class Lifetimes:
    """Log ages, each at KNOTS evenly spaced log masses."""

    log_mass_limits: tuple[float, float]
    zams: np.ndarray
    end: np.ndarray
    latest_end: np.ndarray  # over all [Fe/H]; the other two are solar

    @classmethod
    def of(cls, saved: SavedModel) -> Self:
        log_mass, *log_ages = saved.array("lifetimes", (4, None))
        knots = np.linspace(log_mass[0], log_mass[-1], KNOTS)
        tables = (np.interp(knots, log_mass, log_age).astype("f4") for log_age in log_ages)
        return cls((float(knots[0]), float(knots[-1])), *tables)

    @property
    def log_mass(self) -> np.ndarray:
        return np.linspace(*self.log_mass_limits, KNOTS)


def own_prior(saved: SavedModel) -> TrackPrior:
    if saved.config.prior is None:
        raise StelnetError(f"{saved.config.name} has no Bayesian prior to change or divide out. Use 'mist'.")
    return saved.config.prior
