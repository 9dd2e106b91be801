"""Summaries, marginals, draws and modes of the other quantities all describe one posterior."""

import multiprocessing
import pickle

import numpy as np
import pandas as pd
import pytest

import stelnet_tf
from stelnet_tf import Prior, StelnetError
from stelnet_tf.stars.quantities import QUANTITIES

LEVELS = np.array([0.16, 0.5, 0.84])
COLOURS = {"gaia_g": 9.61, "gaia_bp": 9.95, "gaia_rp": 9.10, "ks": 8.05, "parallax_mas": 10.2}
STARS = pd.DataFrame(
    [
        COLOURS,
        COLOURS | {"parallax_mas": 2.0, "parallax_mas_err": 0.3, "av": 0.0, "av_err": 0.2},
        {
            "teff": 5800,
            "teff_err": 60,
            "feh": 0.1,
            "feh_err": 0.05,
            "density_gcc": 1.1,
            "density_gcc_err": 0.03,
        },
        {"teff": 25000, "lum": 0.025},
    ]
)


@pytest.fixture(scope="module")
def post(mist):
    return mist.predict(STARS)


def stacked(post, draws, **options):
    table = post.to_dataframe(draws, quantities="all", **options)
    return {name: table[name].to_numpy().reshape(len(post), draws) for name in QUANTITIES}


@pytest.mark.parametrize("name", QUANTITIES)
def test_the_summary_the_draws_and_the_marginal_agree(post, name):
    known = 2 if QUANTITIES[name].needs_magnitudes else 3
    quantiles = post.results(quantities="all").filter(regex=rf"^{name}_p\d").to_numpy()
    draws = stacked(post, 20_000, seed=1)[name]
    below = (draws[:known, :, None] < quantiles[:known, None]).mean(axis=1)
    np.testing.assert_allclose(below, np.tile(LEVELS, (known, 1)), atol=0.012)
    cdf = post.marginal(name).cdf(quantiles.T).numpy().T
    np.testing.assert_allclose(cdf[:known], np.tile(LEVELS, (known, 1)), atol=3e-3)
    assert np.isnan([*draws[known:].ravel(), *quantiles[known:].ravel(), *cdf[known:].ravel()]).all()


def test_draws_keep_mass_and_radius_tied_to_a_measured_density(post):
    draws = post[2].to_dataframe(5000, quantities=["mass", "radius"], seed=1)
    assert draws.equals(post[2].to_dataframe(5000, quantities=["mass", "radius"], seed=1))
    density = 1.41 * draws.mass / draws.radius**3
    assert (density.median(), density.std()) == pytest.approx((1.1, 0.03), abs=0.008)
    assert draws.mass.corr(draws.radius) > 0.6


def test_another_prior_moves_every_quantity_with_the_age(mist, post):
    draws = stacked(post[:3], 600_000, seed=0)  # the first star keeps about one in 200
    weight = (draws["age_gyr"] < 4) / draws["age_gyr"] * (draws["age_gyr"] > 0.5)
    changed = stacked(
        mist.predict(STARS[:3], prior=Prior(age_gyr=(0.5, 4), flat_in_log_age=True)), 20_000, seed=0
    )
    for name in ("teff", "radius", "feh", "logg"):
        below = draws[name] < np.median(changed[name], axis=1, keepdims=True)
        np.testing.assert_allclose(np.average(below, 1, weight), 0.5, atol=0.04, err_msg=name)


@pytest.mark.parametrize("name", ["mist", "field-benchmark-tl"])
def test_a_quantity_is_the_same_whichever_others_are_asked_for(name):
    post = stelnet_tf.load(name).predict(STARS)
    every = post.results(quantities="all")
    for quantity in QUANTITIES:
        alone = post.results(quantities=quantity)
        pd.testing.assert_frame_equal(alone, every[alone.columns], check_exact=True)


def test_any_quantity_has_a_mode(mist):
    found = mist.predict(STARS[:1]).summary(kde=True, quantities=["radius", "av"]).iloc[0]
    assert found.radius_mode_low < found.radius_mode < found.radius_mode_high
    assert found.radius_mode == pytest.approx(found.radius_p50, rel=0.01)
    assert 0 <= found.av_mode_low <= found.av_mode < found.av_p50


def test_a_corner_plot_has_a_panel_for_each_pair(post):
    figure = post.plot(quantities=["mass", "radius", "av"])
    assert len(figure.axes) == 6
    assert len(figure.axes[0].lines) == 3


def test_a_posterior_pickles_with_its_prior(mist):
    post = mist.predict(STARS, phase="post")
    post.distribution  # noqa: B018
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(post)).summary(), post.summary())


def test_an_age_range_past_the_models_is_cut_and_said_to_be(mist, caplog):
    found = mist.predict(teff=5120, lum=0.4, prior=Prior(age_gyr=(10, 20))).summary()
    assert found.prior[0] == "age 10 to 13.8 Gyr"
    assert "13.8" in caplog.text


def _summary(model):
    return model.predict(teff=5772, lum=1).summary()


def _sample(model):
    return model.predict(teff=5772, lum=1).distribution.sample(1)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_summarises_but_fails_at_once_where_tensorflow_would_hang(mist):
    _sample(mist)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_summary, [mist]).get(60).equals(_summary(mist))
        with pytest.raises(StelnetError, match="spawn"):
            pool.apply_async(_sample, [mist]).get(60)
