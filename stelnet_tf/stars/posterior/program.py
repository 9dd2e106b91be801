"""What a network says of some stars, and the way from that to their posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stelnet_tf.learning.ops import NUMPY
from stelnet_tf.stars.posterior.linear import (
    Linear,
    Variables,
    age_and_mass,
    carried_over,
    combined,
    old_gaussians,
)
from stelnet_tf.stars.posterior.mixture import NEGLIGIBLE, Array, Layout, Mixture
from stelnet_tf.stars.posterior.observations import Arrays
from stelnet_tf.stars.posterior.prior_ratio import PriorRatio
from stelnet_tf.stars.posterior.reweighting import reweighted
from stelnet_tf.stars.quantities import QUANTITIES

CHUNK = 8192  # stars: enough that Python's own time is slight, and few enough to stay in the cache
LEAST_PHASE_CHANCE = 1e-5


class Needs(NamedTuple):
    variables: set[str]  # of `quantities.VARIABLES`, beside age and mass
    gpu: bool


class Answer(NamedTuple):
    """A network's word. The weights of each member's components add up to 1 within each phase."""

    mixture: Mixture
    pre_log_odds: Array  # [members, stars]
    misfit: Array  # [phases, stars]: above 1 where no track of the phase fits
    edge: Array  # [phases, stars]: the chance that the star lies at a limit of the grid
    variables: Variables | None = None  # beside age and mass, if they were asked for


class Notes(NamedTuple):
    """Arrays [stars]."""

    p_pre: Array
    misfit: Array
    own_misfit: Array  # before any change to the density of the prior
    edge: Array
    phase_strain: Array  # above 1 where the stated phase was next to impossible
    strain: Array  # above 1 where a changed prior leans on the network's tails


@dataclass(frozen=True)
class Solved:
    """Some stars' posterior, under the prior that was asked for."""

    mixture: Mixture
    weight: Array  # [members, components, stars]
    layout: Layout
    answer: Answer  # under the model's own prior
    own_layout: Layout

    def quantity(self, name: str, fully: bool = True) -> Linear:
        """`fully` is as for `Variables`."""
        quantity, own = QUANTITIES[name], self._age_and_mass
        terms = [(slope, own[key]) for key, slope in quantity.slopes.items() if key in own]
        if others := {key: slope for key, slope in quantity.slopes.items() if key not in own}:
            assert self.answer.variables
            term = self.answer.variables(others, fully)
            if self.layout != self.own_layout:
                term = carried_over(term, self.mixture, self._old_gaussians)
            terms.append((1, term))
        return combined(terms, quantity.offset)

    @cached_property
    def _age_and_mass(self) -> dict[str, Linear]:
        return age_and_mass(self.mixture)

    @cached_property
    def _old_gaussians(self) -> tuple[Linear, Linear]:
        return old_gaussians(
            self.answer.mixture, self.own_layout.age_limits, self.mixture, self.layout.age_limits
        )


@dataclass(frozen=True)
class Program:
    """One kind of network. `widen` gives the inputs of stars that fit poorly again, with larger errors."""

    network: Callable[[Arrays, Needs], Answer]
    layout: Layout
    chunk: int = CHUNK
    widen: Callable[[Arrays, np.ndarray], Arrays] | None = None

    def solve(
        self, values: Arrays, phase: Array, needs: Needs, ratio: PriorRatio | None, layout: Layout
    ) -> tuple[Solved, Notes]:
        """`ratio` is None under the model's own prior. `layout` is that of the result."""
        answer = self.network(values, needs)
        mixture, own = answer.mixture, self.layout
        members, count, _ = mixture.age.shape
        odds = np.where(phase == 0, answer.pre_log_odds, 1e4 * phase)
        sides = -math.log(members) - NUMPY.softplus(np.stack([-odds, odds], 1))
        log_weight = mixture.log_weight + sides.repeat([own.pre, count - own.pre], axis=1)
        mixture, strain = mixture._replace(log_weight=log_weight), np.zeros_like(phase)
        own_misfit = (np.exp(sides) * answer.misfit).sum((0, 1))
        if ratio:
            mixture, strain = reweighted(mixture, own, ratio)
        weight = np.exp(mixture.log_weight.clip(NEGLIGIBLE, np.inf, out=mixture.log_weight))
        p_pre = np.where(phase == 0, np.minimum(weight[:, : layout.pre].sum((0, 1)), 1.0), (1 + phase) / 2)
        misfit, edge = (p_pre * note[0] + (1 - p_pre) * note[1] for note in (answer.misfit, answer.edge))
        phase_strain = NUMPY.softplus(-phase * answer.pre_log_odds).sum(0) / (
            -members * math.log(LEAST_PHASE_CHANCE)
        )
        notes = Notes(p_pre, misfit, own_misfit, edge, phase_strain, strain)
        return Solved(mixture, weight, layout, answer, own), notes
