"""Exact fits under a prior, joined to the posterior."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from stelnet_tf.stars.exact.fitting import CELLS, Fitter, Summed
from stelnet_tf.stars.posterior.inference import Inference
from stelnet_tf.stars.posterior.linear import Linear, combined
from stelnet_tf.stars.posterior.mixture import Layout, Mixture
from stelnet_tf.stars.posterior.population import own_prior
from stelnet_tf.stars.posterior.prior_change import Prior
from stelnet_tf.stars.posterior.prior_ratio import ratio_of
from stelnet_tf.stars.posterior.program import Answer, Program
from stelnet_tf.stars.quantities import VARIABLES
from stelnet_tf.stars.tracks.assumed import world_of
from stelnet_tf.zoo.format.folder import SavedModel


def build_fitter(saved: SavedModel, prior: Prior) -> Fitter:
    """The prior weighs the simulated stars themselves, so a changed one is as exact as the model's own."""
    if not prior.changes_density:
        return Fitter(saved, world_of(saved), prior.phase, None)
    ratio, age_limits = ratio_of(prior, saved)

    world = world_of(saved, own_prior(saved).model_copy(update={"age_gyr": age_limits}))
    return Fitter(saved, world, prior.phase, ratio.log)


def exact_inference(saved: SavedModel, prior: Prior, age_limits: tuple[float, float]) -> Inference:
    layout, rebuild = Layout(CELLS, age_limits), partial(exact_inference, saved, prior, age_limits)
    return Inference(Program(_answer, layout), saved, layout, rebuild, prior)


def _answer(summed: Summed, *_: object) -> Answer:
    def row(i: int) -> Linear:
        return Linear(summed.mean[i][None], [summed.root[i, j][None] for j in range(i + 1)])

    age, mass, *others = map(row, range(len(VARIABLES)))
    log_weight = np.full_like(age.mean, -math.log(CELLS))
    correlation = np.clip(mass.loadings[0] / mass.sd, -0.9995, 0.9995)
    mixture = Mixture(log_weight, age.mean, mass.mean, age.sd, mass.sd, correlation)
    named = dict(zip(VARIABLES[2:], others, strict=True))

    def variables(terms: Mapping[str, float], _: bool) -> Linear:
        return combined((slope, named[name]) for name, slope in terms.items())

    return Answer(mixture, summed.pre_log_odds[None], summed.misfit, summed.edge, variables)
