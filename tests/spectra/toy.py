"""A toy star over the paper's window: half of its lines follow Teff, and half [M/H]."""

import numpy as np

WAVE = np.arange(8770, 8865, 0.03)
CENTRES = np.random.default_rng(1).uniform(8770, 8865, 70)
PROFILES = np.exp(-0.5 * ((WAVE - CENTRES[:, None]) / 0.1) ** 2)


def lines(teff=3500, feh=0.0):
    return np.exp(-np.tile([0.4 + (3500 - teff) / 2500, 0.4 + feh / 4], 35) @ PROFILES)
