"""What a model's sets of tracks say of a system.

The main set gives the isochrones. The others give much the same shapes at slightly different ages, so they
serve as other clocks.
"""

import numpy as np

from stelnet_tf.stars.coeval import errors
from stelnet_tf.stars.tracks.assumed import grids_of
from stelnet_tf.stars.tracks.grid import TrackGrid
from stelnet_tf.stars.tracks.isochrones import isochrone
from stelnet_tf.stars.tracks.world import STAR, in_stage
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import TrackPrior
from stelnet_tf.zoo.format.world import WorldSpec

SUBGIANT_EEP = 465
BY_TURN_OFF = (7.5, 8.0)  # the log ages across which the turn-off takes over from the pre-main sequence
HAYASHI_SHARE = 0.25  # of the time to the ZAMS
LIGHTEST_TRACK, EXTRA_POINTS, ARM = np.log10(0.12), 25, 4
LIGHTEST_SEEN = np.log10(0.5)  # a system is known through stars of about this mass and up


class TrackSets:
    def __init__(self, saved: SavedModel) -> None:
        grids, world = grids_of(saved), saved.config.world or WorldSpec()
        self.main = next(iter(grids.values()))
        self._subgiants = [(world.use(name), _subgiants(grid)) for name, grid in grids.items()]
        self._contraction = self.main.lifetimes()[:2]
        self.prior = saved.config.prior or TrackPrior()
        self.feh_limits = (float(self.main.feh[0]), float(self.main.feh[-1]))

    def clocks(self, log_age: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[sets, ages] twice: each set's log age when its subgiants are as bright, and its share."""
        log_ls, log_ages = self._subgiants[0][1]
        log_l = np.interp(-log_age, -log_ages, log_ls, np.nan, np.nan) if len(log_ls) else log_age * np.nan
        offsets, shares = [np.zeros_like(log_age)], [np.full_like(log_age, self._subgiants[0][0].share)]
        for use, (log_ls, log_ages) in self._subgiants[1:]:
            if len(log_ls):
                own, (low, high) = (
                    np.interp(log_l, log_ls, log_ages, np.nan, np.nan),
                    use.age_gyr or (0, np.inf),
                )
                offsets.append(np.nan_to_num(own - log_age) * np.interp(log_age, BY_TURN_OFF, (0, 1)))
                shares.append(use.share * ((10 ** (own - 9) > low) & (10 ** (own - 9) < high)))
        return log_age + offsets, np.array(shares) / np.sum(shares, axis=0)

    def log_zams_age(self, log_mass: np.ndarray) -> np.ndarray:
        return np.interp(log_mass, *self._contraction)

    def isochrone(self, log_age: float, feh: float, spacing: float = 1.0) -> np.ndarray:
        """STAR records, weighted by the IMF and by the chance of catching a protostar."""
        stars = _extended(isochrone(self.main, log_age, feh, self.prior, spacing), spacing)
        # A protostar stays where it is for about its own age, or for the time that it takes to descend the
        # Hayashi track. Members are born over a few Myr, so few are caught where they stay more briefly.
        descent = HAYASHI_SHARE * 10 ** self.log_zams_age(stars["log_initial_mass"])
        caught = 1 / (1 + (errors.BIRTH_SPREAD_YR / np.maximum(descent, 10**log_age)) ** 2)
        stars["weight"] *= np.where(in_stage(stars["eep"], "pre"), caught, 1)
        return stars


def living(stars: np.ndarray) -> float:
    """How many of an isochrone's stars are alive and heavy enough to be noticed."""
    if not len(stars):
        return 1.0
    log_mass = stars["log_initial_mass"]
    return float(stars["weight"][log_mass >= min(LIGHTEST_SEEN, log_mass[-1])].sum())


def _subgiants(grid: TrackGrid) -> np.ndarray:
    """[2, tracks]: the rising log L and falling log age of subgiants, at the [Fe/H] nearest to the Sun's."""
    eep = np.abs(grid.eep - SUBGIANT_EEP).argmin()
    log_age, _, log_l = grid.values[np.abs(grid.feh).argmin(), :, eep, :3].T
    known = np.isfinite(log_age) & (abs(grid.eep[eep] - SUBGIANT_EEP) < 10)
    return np.array([np.maximum.accumulate(log_l[known]), np.minimum.accumulate(log_age[known])])


def _extended(stars: np.ndarray, spacing: float) -> np.ndarray:
    """Continued straight below the lightest track, so that no age gains by reaching fainter members."""
    if len(stars) < 2 * ARM or stars["log_initial_mass"][0] > LIGHTEST_TRACK:
        return stars
    more = np.repeat(stars[:1], int(EXTRA_POINTS / spacing))
    for field in ("warmth", "log_l", "log_mass", "log_initial_mass"):
        more[field] -= (stars[field][ARM] - stars[field][0]) / ARM * np.arange(len(more), 0, -1)
    more["weight"] = stars["weight"][1]
    return np.concatenate([more, stars], dtype=STAR)
