"""From a mixture network's outputs to the posterior."""

from functools import partial

import numpy as np
from scipy.special import expit

from stelnet_tf.learning.running import Network
from stelnet_tf.stars.format_1.network import PHASES, architecture, decode, encode
from stelnet_tf.stars.posterior.mixture import Layout, mixture_of
from stelnet_tf.stars.posterior.population import own_prior
from stelnet_tf.stars.posterior.program import CHUNK, Answer, Needs, Program
from stelnet_tf.stars.tracks.observing import Observed
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import MixtureNetwork


def build_program(saved: SavedModel) -> Program:
    spec = saved.config.network
    assert isinstance(spec, MixtureNetwork)
    network = Network(saved, partial(architecture, spec))

    def answer(observed: Observed, needs: Needs) -> Answer:
        raw = network(encode(observed)[None].repeat(spec.members, 0), needs.gpu)
        pre, post = (decode(raw[name]) for name in PHASES)
        outlier, edge = (expit(np.mean(pair, 1)) for pair in zip(pre[7:9], post[7:9], strict=True))
        return Answer(mixture_of(pre, post), pre.log_evidence - post.log_evidence, 2 * outlier, edge)

    return Program(answer, Layout(spec.pre_components, own_prior(saved).age_gyr), CHUNK // 4)
