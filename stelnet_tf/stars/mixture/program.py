"""From the networks' outputs to the posterior."""

from functools import cache, partial

import numpy as np
from scipy.special import expit

from stelnet_tf.learning.running import Network
from stelnet_tf.stars.mixture.inputs import POOR_CHI2, Told, widened
from stelnet_tf.stars.mixture.network import (
    Known,
    architecture,
    components,
    decode,
    encode,
    resolvable,
    shifted,
)
from stelnet_tf.stars.mixture.variables import Extended, numbers_for, with_first_numbers
from stelnet_tf.stars.posterior.mixture import Layout, mixture_of
from stelnet_tf.stars.posterior.population import own_prior
from stelnet_tf.stars.posterior.program import Answer, Needs, Program
from stelnet_tf.stars.quantities import PHASES
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import LikelihoodNetwork


def build_program(saved: SavedModel) -> Program:
    spec = saved.config.network
    assert isinstance(spec, LikelihoodNetwork)

    @cache
    def network(numbers: int) -> Network:
        used = with_first_numbers(saved, spec, numbers) if numbers else saved
        return Network(used, partial(architecture, spec, numbers=numbers))

    def answer(told: Told, needs: Needs) -> Answer:
        known = Known.of(told.known)
        raw = network(numbers_for(needs.variables, spec))(encode(known)[None], needs.gpu)
        untuned = [decode(raw[name], known) for name in PHASES]
        pre, post = map(resolvable, shifted(untuned, raw["shift"], known) if spec.tuned else untuned)
        mixture, variables = mixture_of(pre, post), None
        if needs.variables:
            moved = mixture.mass - np.concatenate([x.mass for x in untuned], 1) if spec.tuned else None
            shapes = {name: (spec.members, -1, n, len(told.discord)) for name, n in components(spec).items()}
            heads = [raw[f"state_{name}"].reshape(shape) for name, shape in shapes.items()]
            variables = Extended(heads, told, known, moved)
        log_misfit, edge_logit = np.mean([*zip(pre[-2:], post[-2:], strict=True)], 2)
        misfit = (np.exp(np.minimum(log_misfit, 20.0)) - 3 + told.discord) / POOR_CHI2
        return Answer(mixture, pre.log_evidence - post.log_evidence, misfit, expit(edge_logit), variables)

    return Program(answer, Layout(spec.pre_components, own_prior(saved).age_gyr), widen=widened)
