"""The isochrones that all of a table's pairs are compared with."""

from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from stelnet_tf.stars.coeval.neighbours import Neighbours
from stelnet_tf.stars.coeval.priors import SystemPrior
from stelnet_tf.stars.coeval.sequences import Instrument, Sequence
from stelnet_tf.stars.coeval.sets import TrackSets, living
from stelnet_tf.stars.coeval.setting import Setting
from stelnet_tf.stars.tracks.world import STAR
from stelnet_tf.threads import on_every_core

FEH_NODES = np.r_[-2.5:-0.6:0.25, -0.625:0.8:0.125]
AGE_STEP, SPACING = 0.05, 1.6
POOR_FEH, OLD = -0.7, 9.3
AT_ONCE = 64  # isochrones, few enough to stay in the cache
THIRD_STARS = 0.5  # one of a wide pair has a close companion about half as often as any star

# The last library of each model, with what it was made for. It goes when the model does.
_kept: WeakKeyDictionary[TrackSets, tuple[tuple, "Library"]] = WeakKeyDictionary()


class Library:
    """Isochrones on a grid of age and [Fe/H], as one sequence. A cell is one isochrone."""

    def __init__(
        self, sets: TrackSets, instrument: Instrument, ages: np.ndarray, fehs: np.ndarray, *, poor: bool
    ) -> None:
        self.ages, self.fehs = ages, fehs
        self.feh_widths = np.gradient(fehs) if len(fehs) > 1 else np.array([1e-3])
        ends = fehs[[0, -1]] + np.array([-0.5, 0.5]) * self.feh_widths[[0, -1]]
        self.feh_edges = np.r_[ends[0], (fehs[1:] + fehs[:-1]) / 2, ends[1]]

        parts = [
            sets.isochrone(log_age, feh, SPACING)
            if poor or feh > POOR_FEH or log_age > OLD
            else np.zeros(0, STAR)
            for log_age, feh in product(ages, fehs)
        ]
        self.living = np.array([living(stars) for stars in parts])  # [cells]

        def in_order(*isochrones: np.ndarray) -> Sequence:
            some = Sequence.of(np.concatenate(isochrones), instrument, unresolved=THIRD_STARS)
            return some.take(np.argsort(some.primary, kind="stable"))

        filled = list(filter(len, parts))
        groups = (tuple(filled[start : start + AT_ONCE]) for start in range(0, len(filled), AT_ONCE))
        self.sequence = Sequence.joined(on_every_core(in_order, groups))
        self.cell_of = np.repeat(np.arange(len(parts)), [len(x) for x in parts])[self.sequence.primary]
        self.neighbours = Neighbours(self.sequence.values, instrument.dimming)

    @classmethod
    def of(cls, setting: Setting) -> "Library":
        prior, seen = setting.prior, setting.seen
        ages, fehs = _age_nodes(prior), _feh_nodes(prior)
        # The Galaxy has no young stars that are poor in metals, so those are tried only if some are measured.
        measured = seen.values[np.array(seen.names, str) == "feh"]
        poor = bool(prior.feh or (measured < POOR_FEH).any())
        wanted = (setting.instrument.names, tuple(ages), tuple(fehs), poor)
        kept = _kept.get(setting.sets)
        if kept is None or kept[0] != wanted:
            kept = _kept[setting.sets] = wanted, cls(setting.sets, setting.instrument, ages, fehs, poor=poor)
        return kept[1]


def _age_nodes(prior: SystemPrior) -> np.ndarray:
    ages = prior.nodes(AGE_STEP)
    # Young isochrones may be farther apart, as the error of their ages is larger.
    return ages[(ages > 7.5) | (np.arange(len(ages)) % 2 == 0) | (len(ages) < 20)]


def _feh_nodes(prior: SystemPrior) -> np.ndarray:
    nodes = FEH_NODES
    if prior.feh and prior.feh.error < 0.15:
        nodes = prior.feh.value + prior.feh.error * np.linspace(-2.5, 2.5, 6)
    return np.unique(nodes.clip(*prior.sets.feh_limits))
