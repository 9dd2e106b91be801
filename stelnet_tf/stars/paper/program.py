"""From the answers of the paper's networks to the posterior."""

import math
from functools import partial

import numpy as np

from stelnet_tf.learning.running import Network
from stelnet_tf.stars.paper.network import Scaling, answers, architecture
from stelnet_tf.stars.posterior.mixture import LN10, Layout, Mixture
from stelnet_tf.stars.posterior.population import Lifetimes
from stelnet_tf.stars.posterior.program import CHUNK, Answer, Needs, Program
from stelnet_tf.stars.tracks.observing import Observed
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import PaperNetwork, TrackPrior


def build_program(saved: SavedModel) -> Program:
    """Each phase is one Gaussian of its members' answers, weighted by its duration and by the IMF."""
    spec = saved.config.network
    assert isinstance(spec, PaperNetwork)
    network, lifetimes, imf = Network(saved, partial(architecture, spec)), Lifetimes.of(saved), TrackPrior()
    scaling = Scaling.of(saved)

    def answer(observed: Observed, needs: Needs) -> Answer:
        place = np.stack([observed.log_teff, observed.log_l])
        found = answers(partial(network, gpu=needs.gpu), spec.members, scaling, place)
        age, mass = found.mean(1).swapaxes(0, 1)
        age_sd, mass_sd = np.maximum(found.std(1), 1e-4).swapaxes(0, 1)
        zams, end = (np.interp(mass, lifetimes.log_mass, x) for x in (lifetimes.zams, lifetimes.end))
        before = np.minimum(np.exp(LN10 * (zams - end)), 1 - 1e-6)
        # The paper's m^-alpha is not continuous at the IMF's breaks.
        alpha = np.where(mass < math.log10(imf.imf_break), *imf.imf_slopes)
        alpha = np.where(mass < math.log10(0.08), 0.3, alpha)
        log_weight = np.log(np.stack([before[0], 1 - before[1]])) - alpha * LN10 * mass
        zeros = np.zeros_like(age)
        mixture = Mixture(*(field[None] for field in (zeros, age, mass, age_sd, mass_sd, zeros)))
        return Answer(mixture, (log_weight[:1] - log_weight[1:]).astype("f4"), zeros, zeros)

    return Program(answer, Layout(1, None, pooled=True), CHUNK // 16)
