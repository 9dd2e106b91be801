import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stelnet_tf
from stelnet_tf.stars.coeval import pairs
from stelnet_tf.stars.coeval.clusters import ClusterFit
from stelnet_tf.stars.coeval.distances import pooled
from stelnet_tf.stars.coeval.library import Library
from stelnet_tf.stars.coeval.likelihood import Match
from stelnet_tf.stars.coeval.members import Members
from stelnet_tf.stars.coeval.neighbours import REACH, Neighbours
from stelnet_tf.stars.coeval.results import LEVELS, quantiles
from stelnet_tf.stars.coeval.shelf import Shelf
from stelnet_tf.stars.photometry.place import modulus_of


def test_far_members_share_a_distance_and_near_ones_keep_their_own():
    rng = np.random.default_rng(0)
    far, near = 0.5 + 0.03 * rng.normal(size=200), 1000 / rng.normal(47, 4, 200)
    far[0], far[1] = 5.0, np.nan
    found = pooled(np.r_[far, near], np.full(400, 0.03), np.arange(400) // 200)
    np.testing.assert_allclose(found.own.mean[1:200], modulus_of(np.array(0.5)), atol=0.04)
    np.testing.assert_allclose(found.own.mean[200:], modulus_of(near), atol=0.01)
    assert found.nearness[0] < 1e-4 < found.nearness[1:200].min()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20).filter(lambda x: sum(x) > 1e-3))
def test_quantiles_undo_the_cumulative_sum(chances):
    edges, passed = np.arange(len(chances) + 1.0), np.cumsum([0, *chances]) / sum(chances)
    np.testing.assert_allclose(
        np.interp(quantiles(edges, np.array(chances)), edges, passed), LEVELS, atol=1e-6
    )


def test_the_gradient_is_that_of_the_likelihood(simulator, mist):
    stars = simulator().system(80, 2.0, av=0.3, distance_pc=500, lightest=0.8)
    setting = stelnet_tf.coeval(stars, mist, age_gyr=(1.9, 2.1))._setting
    shelf = Shelf(setting.sets, setting.instrument)
    cluster, flexible = (
        ClusterFit(setting, shelf, np.arange(80)).solver.cluster(1.7, 0),
        shelf.near(9.3, 0, 0.3),
    )
    unknowns = np.r_[0.05, 0.25, np.zeros(len(flexible.origin) - 2)]
    slope = Match(cluster, flexible, unknowns).slope_and_curvature()[0]
    for index in (0, 1, 2, 9, -3, -2, -1):
        nudge = (0.005 if 0 <= index < 3 else 0.1) * np.eye(len(unknowns))[index]
        above, below = (Match(cluster, flexible, unknowns + x).log_likelihood for x in (nudge, -nudge))
        assert slope[index] == pytest.approx((above - below) / 2 / nudge.sum(), rel=0.1, abs=0.15)


@given(st.integers(0, 2**16), st.integers(1, 80))
def test_each_star_is_in_one_block_with_all_the_points_near_it(seed, count):
    rng = np.random.default_rng(seed)
    points, values = rng.normal(size=(3, 500)).astype("f4"), rng.normal(0, 2, (count, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    sigmas = rng.uniform(0.02, 0.3, values.shape)
    members = Members(values, sigmas[..., None] ** 2 * np.eye(3), np.zeros((count, 0)))
    near = ~(np.abs(values[..., None] - points) > REACH * sigmas[..., None]).any(axis=1)
    matched = np.zeros(near.shape, int)
    for rows, found in Neighbours(points, np.zeros(3)).blocks(members):
        matched[rows[:, None], found] += 1
    assert (matched[near] == 1).all()


def test_the_library_is_kept_while_it_suits_the_table_and_the_model_lives(simulator):
    model, stars = stelnet_tf.load("mist"), simulator("teff and luminosity").system(2, 2.0)

    def library(table, **options):
        return Library.of(stelnet_tf.coeval(table, model, age_gyr=(1, 3), **options)._setting)

    assert library(stars) is library(stars[::-1])
    assert len(library(stars.drop(columns=["feh", "feh_err"])).sequence.values) == 2
    assert np.ptp(library(stars, feh=0.1).fehs) < 0.3
    kept, model = weakref.ref(library(stars)), None
    gc.collect()
    assert kept() is None


def test_thinning_the_isochrones_does_not_move_a_pairs_masses(simulator, mist, monkeypatch):
    stars = simulator().systems(30, 2)
    thinned = stelnet_tf.coeval(stars, mist).members
    monkeypatch.setattr(pairs, "DRAWS", 1e9)
    whole = stelnet_tf.coeval(stars, mist).members
    np.testing.assert_allclose(thinned.mass_p50, whole.mass_p50, rtol=0.02)
    np.testing.assert_allclose(thinned.p_binary, whole.p_binary, atol=0.04)
