"""Whether a table as a whole looks young, where each of its stars alone may not. No TensorFlow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from stelnet_tf.zoo.format.folder import SavedModel

OUTSIDERS = 0.15  # the share of older stars that a young sample is allowed
DECISIVE_NATS, NATS_EACH, FEWEST = 10.0, 0.3, 3
NOTE = (
    "As a whole, these stars are far more likely to be young than a field sample. If they are a young group, "
    "use --phase pre (phase='pre'), or read age_gyr_if_pre_ms and mass_if_pre_ms."
)


@dataclass(frozen=True)
class Youth:
    """The log of the odds that the data give to a pre-ZAMS sample, against a field one of the same masses."""

    nats: float = 0.0
    stars: int = 0

    @classmethod
    def of(cls, results: pd.DataFrame, unstated: np.ndarray, saved: SavedModel) -> Self:
        """From a summary's columns, for the rows that have an answer and no stated phase."""
        if saved.config.prior is None:
            return cls()
        log_mass, zams, end, _ = saved.array("lifetimes", (4, None))
        young_share = 10 ** (zams - np.minimum(end, np.log10(saved.config.prior.age_gyr[1]) + 9))
        mass, p_pre = (results[name].to_numpy() for name in ("mass_if_pre_ms", "p_pre_ms"))
        # The others can only be outsiders, and are often most of a table.
        rows, count = np.flatnonzero(unstated & (p_pre > 1e-12) & (mass > 0)), np.count_nonzero(unstated)
        odds = p_pre[rows] / np.interp(np.log10(mass[rows]), log_mass, young_share)
        return cls(float(np.log1p((1 / OUTSIDERS - 1) * odds).sum() + count * np.log(OUTSIDERS)), int(count))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.nats + other.nats, self.stars + other.stars)

    @property
    def decisive(self) -> bool:
        return self.stars >= FEWEST and self.nats > max(DECISIVE_NATS, NATS_EACH * self.stars)
