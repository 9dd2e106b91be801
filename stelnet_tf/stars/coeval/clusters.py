"""A cluster's age, with all that its stars share summed out.

The ages are on a grid, so that two answers far apart are both found.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from stelnet_tf.stars.coeval.laplace import SCATTERS, Belief, Solution, Solver
from stelnet_tf.stars.coeval.likelihood import AV, FEH, MODULUS, Match
from stelnet_tf.stars.coeval.priors import Dust
from stelnet_tf.stars.coeval.results import LEVELS, SIGMAS, Found, by_mass, placed
from stelnet_tf.stars.coeval.sample import Sample
from stelnet_tf.stars.coeval.sequences import Sequence
from stelnet_tf.stars.coeval.setting import Setting, part
from stelnet_tf.stars.coeval.shelf import FEH_STEP, Shelf
from stelnet_tf.stars.state import Gaussian

AGE_STEP, HALVINGS = 0.1, 2
TRIAL_AVS = np.r_[0:2:0.25, 2:8.1:0.4]
ROUGH_SPACING, ROUGH_STARS = 3.0, 15  # for the first search; the stars are those of each bin
SMOOTH = 0.7  # the largest step in the log evidence from one likely age to the next
UNSOLVED = -1e9
LEAST_MEMBERS = 0.6  # the share of the stars
DRAWS, BLOCK = 4, 250  # isochrones over which the members are averaged, and stars that are placed at once


class Start(NamedTuple):
    score: float
    av: float


class ClusterFit:
    def __init__(self, setting: Setting, shelf: Shelf, rows: np.ndarray) -> None:
        self.setting, self.shelf, self.rows = setting, shelf, rows
        dust, feh = self._dust(), self._first_feh()
        starts = self._starts(dust, feh)
        self.sample = Sample(setting, rows, dust, max(starts.values()).av)
        some = self.sample.selection.thinned()
        belief = Belief(setting.prior, dust, np.nan_to_num(setting.distances.centre.sd[rows[0]], nan=0.01))
        self.solver = Solver(cache(partial(self.sample.cluster, some)), belief, shelf)

        self.solutions: dict[float, Solution | None] = dict.fromkeys(setting.prior.nodes(AGE_STEP))
        hopeless = max(starts.values()).score - 10 - min(len(rows), 150) / 5 - 3 * self.sample.doubt
        for log_age, start in starts.items():
            if start.score > hopeless:
                self.solutions[log_age] = self.solver.solve(
                    log_age, np.array([feh, start.av]), len(SCATTERS) - 2
                )
        for _ in range(HALVINGS):
            self._refine(reach=20 + len(some) / 10)

    def report(self, found: Found) -> None:
        """Fill in this system and its stars."""
        first, (nodes, log_evidence) = self.rows[0], self._evidence()
        system, distances = self.setting.system_of[first], self.setting.distances
        joint = np.exp(log_evidence - log_evidence.max())[:, None] * self.setting.prior.true_ages(nodes)
        found.age[system] = joint.sum(axis=0) / joint.sum()
        chances = joint.sum(axis=1) / joint.sum()
        solutions = [x for node in nodes[chances > 1e-4] if (x := self.solutions[node])]
        chances = chances[chances > 1e-4]
        found.unknowns[system] = {x.log_age: x.unknowns for x in solutions}
        found.feh[system], found.av[system], shifts = (
            _blended(solutions, chances, x) for x in (FEH, AV, MODULUS)
        )
        found.modulus[system] = distances.centre.mean[first] + _widened(shifts, distances.centring[first])
        if not (self.setting.prior.feh or len(self._measured_feh())):
            # Colours alone leave peaks in [Fe/H] that are nearly as good, about one node apart.
            found.feh[system] = _widened(found.feh[system], FEH_STEP)

        drawn = [solutions[x] for x in np.searchsorted(np.cumsum(chances), (np.arange(DRAWS) + 0.5) / DRAWS)]
        for rows in np.array_split(np.arange(len(self.rows)), len(self.rows) // BLOCK + 1):
            self._place(rows, drawn, found)
        found.coeval[system] = found.member[self.rows].mean() > LEAST_MEMBERS

    def _dust(self) -> Dust:
        if not self.setting.has_magnitudes(self.rows).any():
            return Dust(Gaussian(np.array(0.0), np.array(0.01)), known=True)
        known = self.setting.av_known[self.rows]
        usual = part(self.setting.av, self.rows[known] if known.any() else self.rows)
        return Dust(Gaussian(*np.median(usual, axis=1)), bool(known.any()))

    def _measured_feh(self) -> np.ndarray:
        seen = self.setting.seen
        values = seen.values[np.array(seen.names, str) == "feh"][:, self.rows]
        return values[np.isfinite(values)]

    def _first_feh(self) -> float:
        if (prior := self.setting.prior).feh:
            return prior.feh.value
        measured = self._measured_feh()
        return float(np.clip(np.median(measured) if len(measured) else 0, *prior.sets.feh_limits))

    def _starts(self, dust: Dust, feh: float) -> dict[float, Start]:
        """The best Av at each age, from a few of the stars with their errors widened."""
        mean, sd = dust.usual
        sample = Sample(self.setting, self.rows, dust, float(mean if dust.known else sd / 2))
        cluster = cache(partial(sample.cluster, sample.selection.thinned(ROUGH_STARS), SCATTERS[-1]))
        avs = np.union1d(
            np.maximum(mean, 0), TRIAL_AVS[np.abs(TRIAL_AVS - mean) < (3 if dust.known else 25) * sd]
        )
        starts = {}
        for log_age in self.setting.prior.nodes(AGE_STEP):
            tried: list[Start] = []
            for av in avs:
                if not (flexible := self.shelf.near(log_age, feh, av, spacing=ROUGH_SPACING)):
                    break
                unknowns = np.pad([feh, av], (0, len(flexible.origin) - 2))
                match = Match(cluster(flexible.origin[AV]), flexible, unknowns)
                tried.append(Start(match.log_likelihood + float(dust.log_density(av)), av))
                starts[log_age] = max(tried)
                if len(tried) > 3 and tried[-1].score < min(tried[-2].score, starts[log_age].score - 30):
                    break
        return starts

    def _evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """Log ages and their log evidence, with the odds against the pre-main sequence softened by doubt."""
        nodes = np.array(sorted(self.solutions))
        found = np.array([x.log_evidence if (x := self.solutions[node]) else UNSOLVED for node in nodes])
        log_chances, young = found + np.log(np.gradient(nodes)), nodes < self.sample.turn_on
        pre, post = (np.logaddexp.reduce(log_chances[x], initial=UNSOLVED) for x in (young, ~young))
        if UNSOLVED / 2 < pre < post:
            found[young] += (post - pre) * (1 - 1 / self.sample.doubt)
        return nodes, found

    def _refine(self, reach: float) -> None:
        """Halve the steps in age among the likely ages, and about each peak within `reach` of the best."""
        nodes, log_evidence = self._evidence()
        below = log_evidence.max() - log_evidence
        padded = np.pad(below, 1, constant_values=np.inf)
        wanted = (below < 4) | ((below <= np.minimum(padded[2:], padded[:-2])) & (below < reach))
        steep = (wanted[1:] | wanted[:-1]) & (np.abs(np.diff(below)) > SMOOTH)
        # Two good ages that are alike may hide a narrow peak between them.
        summit = (below[1:] + below[:-1] < 1) & (len(self.rows) > ROUGH_STARS)
        for left in np.flatnonzero(steep | summit):
            middle = round(nodes[left : left + 2].mean(), 4)
            if better := self.solutions[nodes[left + below[left : left + 2].argmin()]]:
                self.solutions[middle] = self.solver.solve(middle, better.unknowns, better.scatter)

    def _place(self, rows: np.ndarray, drawn: list[Solution], found: Found) -> None:
        matches = [
            Match(self.sample.cluster(rows, SCATTERS[x.scatter], flexible.origin[AV]), flexible, x.unknowns)
            for x in drawn
            if (flexible := self.solver.flexible(x.log_age, x.unknowns, x.scatter))
        ]
        whole = Sequence.joined([x.near for x in matches])
        chances = np.hstack([x.kernel * x.near.weight / x.sums[:, None].astype("f4") for x in matches])
        order, stars = by_mass(whole), self.rows[rows]
        found.log_mass[stars], found.binary[stars] = placed(whole.take(order), chances.take(order, axis=1))
        found.member[stars] = np.mean([x.membership for x in matches], axis=0)


def _widened(quantiles: np.ndarray, error: float) -> np.ndarray:
    middle = quantiles[len(LEVELS) // 2]
    return middle + np.sign(SIGMAS) * np.hypot(quantiles - middle, SIGMAS * error)


def _blended(solutions: list[Solution], chances: np.ndarray, unknown: int) -> np.ndarray:
    """The quantiles of a physical unknown, over all the ages."""
    values, own = np.array([x.marginals[unknown] for x in solutions]).swapaxes(0, 1)
    order = np.argsort(values, axis=None)
    weights = (own * chances[:, None]).ravel()[order]
    return np.interp(LEVELS, np.cumsum(weights) - weights / 2, values.ravel()[order])
