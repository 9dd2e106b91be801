import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import truncnorm

from stelnet_tf.learning.layers import import_weights
from stelnet_tf.stars.photometry import settling
from stelnet_tf.stars.photometry.corrections import MBOL_SUN, Corrections, features
from stelnet_tf.stars.photometry.place import cut_at_zero, distance_modulus, extinction
from stelnet_tf.stars.photometry.table import read_corrections
from stelnet_tf.stars.photometry.training import build_emulator
from stelnet_tf.stars.posterior.values import dust_of, value_of
from stelnet_tf.stars.state import SIZE, Gaussian, Likelihood, chi_square_form, sweep
from stelnet_tf.stars.tracks.assumed import world_of
from stelnet_tf.stars.tracks.world import points_of


@pytest.fixture(scope="module")
def states(mist):
    world = world_of(mist.saved)
    return points_of(world.draw(world.even_chances(0.5), 2000, np.random.default_rng(5)))[:SIZE]


def test_numpy_runs_the_network_that_keras_trained(mist, states):
    network = build_emulator()
    import_weights(network, mist.saved)
    expected = MBOL_SUN - 2.5 * states[1] - np.asarray(network(features(states, 0.3)[None]))[0]
    np.testing.assert_allclose(Corrections.of(mist.saved).magnitudes(states, 0.3), expected, atol=1e-4)


def test_the_emulator_follows_the_tables(mist, states, data):
    av = np.random.default_rng(0).exponential(0.5, states.shape[1])
    tables = read_corrections(data / "photometry/bolometric_corrections.parquet")(states, av)
    miss = np.abs(MBOL_SUN - 2.5 * states[1] - tables - Corrections.of(mist.saved).magnitudes(states, av))
    assert np.quantile(miss, 0.95, axis=1).max() < 0.02
    assert np.median(miss, axis=1).max() < 0.004


@given(st.floats(-8, 8), st.floats(0.01, 2))
def test_the_moments_of_a_cut_gaussian(sigmas, sd):
    exact = truncnorm(-sigmas, np.inf, sigmas * sd, sd)
    assert cut_at_zero(Gaussian(np.array(sigmas * sd), np.array(sd))) == pytest.approx(
        (exact.mean(), exact.std()), rel=1e-4
    )


@given(st.floats(-30, 8), st.floats(-3, 3))
def test_av_and_its_coordinate_are_inverses(sigmas, dust):
    uncut = Gaussian(np.array([0.1 * sigmas]), np.array([0.1]))
    av = value_of("av", np.array([dust]), uncut)
    assert av > 0
    assert dust_of(av.astype(float), uncut) == pytest.approx(dust, abs=1e-3)


def test_the_distance_is_continuous_where_the_sum_takes_over_and_finite_below_zero():
    mean, sd = distance_modulus(np.array([10, 10, -0.5, np.nan]), np.array([0.499, 0.501, 0.5, np.nan]))
    assert (mean[0], sd[0]) == pytest.approx((mean[1], sd[1]), abs=2e-3)
    assert 11 < mean[2] < 16
    assert sd[3] > 10


def test_the_prior_on_av_widens_with_distance_unless_av_is_given():
    modulus = Gaussian(np.array([2.0, 7, 12, 12]), np.zeros(4))
    av = extinction(np.array([np.nan] * 3 + [0.4]), np.full(4, 0.05), modulus)
    assert av.sd[0] < 0.05 < av.sd[1] < 0.5 < av.sd[2]
    assert (av.mean[3], av.sd[3]) == (0.4, 0.05)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_any_measurements_reduce_to_their_least_squares_fit(seed, count):
    rng = np.random.default_rng(seed)
    rows, values, sigmas = (
        rng.normal(size=(count, SIZE)),
        rng.normal(size=(count, 1)),
        rng.uniform(0.01, 1, (count, 1)),
    )
    found = Likelihood.of(chi_square_form(rows, values, sigmas))
    assert found.chi2[0] == pytest.approx((((rows @ found.mean - values) / sigmas) ** 2).sum(), abs=1e-6)
    root = found.root()[..., 0]
    np.testing.assert_allclose(root @ root.T, found.covariance[..., 0], atol=1e-10)
    np.testing.assert_allclose(
        sweep(found.covariance.copy(), range(SIZE))[..., 0],
        -np.linalg.inv(root @ root.T),
        rtol=1e-5,
        atol=1e-6,
    )


def test_the_fit_of_magnitudes_settles_from_m_giants_to_b_stars(mist, monkeypatch):
    stars = pd.concat([mist.isochrone(age, av=0.3).query("2900 < teff < 30000")[::6] for age in (0.03, 8)])
    table = (stars[["gaia_g", "gaia_bp", "gaia_rp", "j", "h", "ks"]] + 15).assign(parallax_mas=0.1, av=0.3)
    found = mist.predict(table).results(quantities="teff")
    monkeypatch.setattr(settling, "MOST_STEPS", 41)
    longer = mist.predict(table).results(quantities="teff")
    assert (abs(found.teff_p50 - longer.teff_p50) < 0.1 * (longer.teff_p84 - longer.teff_p16)).all()
    assert np.median(abs(found.teff_p50 / stars.teff.to_numpy() - 1)) < 0.02


def test_subdwarfs_get_their_teff_from_magnitudes(mist):
    stars = mist.isochrone(11, feh=-2.0).query("4300 < teff < 6000 and logg > 4.4")[::3]
    bands = ["gaia_g", "gaia_bp", "gaia_rp", "j", "h", "ks"]
    errors = {f"{name}_err": 0.01 for name in (*bands, "av", "parallax_mas")}
    found = mist.predict((stars[bands] + 5).assign(parallax_mas=10, av=0.0, **errors)).results(
        quantities="teff"
    )
    assert not found.flag.str.contains("poor_fit").any()
    np.testing.assert_allclose(found.teff_p50, stars.teff, rtol=0.015)
