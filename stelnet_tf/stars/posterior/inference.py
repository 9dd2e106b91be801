"""One model under one prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from stelnet_tf.learning.running import gpu_pays
from stelnet_tf.stars.posterior import summaries
from stelnet_tf.stars.posterior.chunks import in_chunks, put
from stelnet_tf.stars.posterior.flags import Flag
from stelnet_tf.stars.posterior.mixture import Layout, Mixture
from stelnet_tf.stars.posterior.observations import PHASE_SIGNS, Arrays, Observations, mapped
from stelnet_tf.stars.posterior.prior_change import Prior
from stelnet_tf.stars.posterior.prior_ratio import PriorRatio, ratio_of
from stelnet_tf.stars.posterior.program import Needs, Notes, Program, Solved
from stelnet_tf.stars.posterior.reweighting import PARTS
from stelnet_tf.stars.quantities import AGE_AND_MASS, QUANTITIES, column_name
from stelnet_tf.stars.state import Gaussian
from stelnet_tf.zoo.format.folder import SavedModel

Columns = dict[str, np.ndarray]
UNIVERSE_GYR = 13.8
UNCONSTRAINED_SHARE = 0.51  # of the prior, inside a 68% interval that is three quarters as wide
LIKELY_PHASE = 0.1
MOST_WIDENINGS = 3


@dataclass(frozen=True)
class Inference:
    program: Program
    saved: SavedModel
    layout: Layout
    rebuild: Callable[[], "Inference"]  # in another process, and under the model's own prior
    prior: Prior = field(default_factory=Prior)
    ratio: PriorRatio | None = None

    def __reduce__(self) -> tuple:
        return _rebuilt, (self.rebuild, self.prior)

    def under(self, prior: Prior) -> Self:
        if self.prior == prior or not prior.changes_density:
            return replace(self, prior=prior)
        ratio, age_limits = ratio_of(prior, self.saved)
        return replace(self, prior=prior, ratio=ratio, layout=Layout(self.layout.pre * PARTS, age_limits))

    def mixture(self, stars: Observations) -> Mixture:
        return self._run(lambda solved, _: solved.mixture, stars, AGE_AND_MASS)[0]

    def joint(self, stars: Observations, names: tuple[str, ...]) -> summaries.Joint:
        return self._run(lambda solved, _: summaries.joint(solved, names), stars, names)[0]

    def summary(
        self, stars: Observations, names: tuple[str, ...], levels: tuple[float, ...], kde: bool
    ) -> tuple[Columns, Columns, np.ndarray]:
        """The columns that come before the flags, any modes, and the flags that the answers raise."""
        found, notes = self._run(partial(summaries.summarise, names, levels, kde), stars, names)
        numbers: Columns = {}
        modes: Columns = {}
        for name, rows in zip(names, found.quantiles, strict=True):
            numbers |= {column_name(name, level): row for level, row in zip(levels, rows, strict=True)}
        for name, rows in zip(names, found.modes, strict=False):
            modes |= {f"{name}_mode{end}": row for end, row in zip(("_low", "", "_high"), rows, strict=True)}
        numbers |= {"p_pre_ms": notes.p_pre, **dict(zip(summaries.OTHER_COLUMNS, found.others, strict=True))}
        return numbers, modes, self._flags(stars, notes, *found.usual_ages)

    def _run(
        self, task: Callable[[Solved, Gaussian | None], Arrays], stars: Observations, names: tuple[str, ...]
    ) -> tuple[Arrays, Notes]:
        """Apply `task` to each chunk's posterior, which holds these quantities, and to its `uncut_av`."""
        variables = {variable for name in names for variable in QUANTITIES[name].slopes} - {"age", "mass"}
        program, needs = self.program, Needs(variables, gpu_pays(stars.size))

        @np.errstate(all="ignore")
        def of_chunk(values: Arrays, phase: np.ndarray, uncut_av: Gaussian | None) -> tuple[Arrays, Notes]:
            solved, notes = program.solve(values, phase, needs, self.ratio, self.layout)
            return task(solved, uncut_av), notes

        # A row's own stage is more particular than the phase of the whole table.
        phase = np.where(stars.phase == 0, np.float32(PHASE_SIGNS[self.prior.phase]), stars.phase)
        given = stars.values, phase, stars.uncut_av
        # Each of these makes a star's arrays larger.
        chunk = program.chunk // 2 ** (bool(self.ratio) + bool(variables))
        results, notes = in_chunks(of_chunk, given, stars.size, chunk)

        rows, misfit = np.arange(stars.size), notes.misfit
        for _ in range(MOST_WIDENINGS):
            if not (program.widen and len(poor := np.flatnonzero(misfit > 1))):
                break
            rows, (values, *others) = rows[poor], mapped(partial(np.take, indices=poor, axis=-1), given)
            given = program.widen(values, misfit[poor]), *others
            again, noted = in_chunks(of_chunk, given, len(rows), chunk)
            misfit, noted = (
                noted.misfit,
                noted._replace(misfit=notes.misfit[rows], own_misfit=notes.own_misfit[rows]),
            )
            put((results, notes), rows, (again, noted))
        return results, notes

    def _flags(
        self, stars: Observations, notes: Notes, p16: np.ndarray, p50: np.ndarray, p84: np.ndarray
    ) -> np.ndarray:
        """The last three are of the age, in Gyr."""
        by_prior, poor = (stars.phase == 0) & bool(self.prior.phase), notes.misfit > 1
        if self.ratio and self.program.widen:  # the new prior may leave only a phase that does not fit
            by_prior |= poor & (notes.own_misfit <= 1)
        flags = Flag.BIMODAL.where(np.abs(notes.p_pre - 0.5) < 0.5 - LIKELY_PHASE)
        flags |= Flag.GRID_EDGE.where(notes.edge > 0.3) | Flag.POOR_FIT.where(poor & ~by_prior)
        flags |= Flag.PRIOR_CONFLICT.where(
            by_prior & (poor | (notes.phase_strain > 1)) | ~(notes.strain <= 1)
        )
        if self.layout.age_limits is None:
            return flags | Flag.OLDER_THAN_UNIVERSE.where(p50 > UNIVERSE_GYR)
        low, high = self.layout.age_limits
        share = (
            np.log(p84 / p16) / math.log(high / low)
            if self.prior.flat_in_log_age
            else (p84 - p16) / (high - low)
        )
        return flags | Flag.AGE_UNCONSTRAINED.where(share > UNCONSTRAINED_SHARE)


def _rebuilt(rebuild: Callable[[], Inference], prior: Prior) -> Inference:
    return rebuild().under(prior)
