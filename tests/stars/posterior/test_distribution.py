import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import stelnet_tf
from stelnet_tf import StelnetError
from stelnet_tf.stars.model import StellarModel
from stelnet_tf.stars.posterior.marginal import Marginal
from stelnet_tf.stars.posterior.quantiles import Gaussians, cdf, quantiles
from stelnet_tf.zoo import resolve

tfd = tfp.distributions
LEVELS = np.array([0.16, 0.5, 0.84])


@pytest.fixture(scope="module")
def post(mist):
    """Nine stars, then a bimodal one, then a white dwarf."""
    more = pd.DataFrame({"teff": [4700, 25000], "teff_err": 100, "log_l": [-0.35, -1.6], "log_l_err": 0.04})
    return mist.predict(pd.concat([stelnet_tf.example("stars"), more], ignore_index=True))


@pytest.fixture(scope="module")
def draws(post):
    return post.sample(40_000, seed=1)


def test_shapes_and_slices(post):
    distribution = post.distribution
    assert isinstance(distribution, tfd.MixtureSameFamily)
    assert (distribution.batch_shape, distribution.event_shape) == ([11], [2])
    point = [9.5, 0.0]
    np.testing.assert_allclose(
        distribution[2:4].log_prob(point), distribution.log_prob(point)[2:4], rtol=1e-5
    )
    assert distribution[0].sample((3, 4), seed=(1, 2)).shape == (3, 4, 2)
    assert post[0].summary().index.tolist() == [0]


def test_the_summary_holds_the_quantiles_of_the_draws(post, draws):
    summary = post.summary()[:10]
    assert "bimodal" in summary.flag[9]
    for axis, (quantity, unit) in enumerate((("age_gyr", 9), ("mass", 0))):
        quantiles = np.log10(summary.filter(regex=f"^{quantity}_p").to_numpy()) + unit
        below = (draws[:, :10, axis, None] < quantiles).mean(axis=0)
        np.testing.assert_allclose(below, np.tile(LEVELS, (10, 1)), atol=0.01)


def test_the_summary_holds_the_quantiles_of_the_marginals(mist, simulated):
    post = mist.predict(simulated[:2000])
    for quantity in ("age_gyr", "mass"):
        passed = post.marginal(quantity).cdf(post.results().filter(regex=f"^{quantity}_p").to_numpy().T)
        assert np.abs(passed - LEVELS[:, None]).max() < 2e-3


def test_quantiles_hold_beside_a_narrow_mode():
    post = StellarModel(resolve("mist@1.0.0")).predict(teff=4316, teff_err=64.74, log_l=3.0, log_l_err=0.03)
    ages = post.results().filter(regex="^age_gyr_p").to_numpy().T
    np.testing.assert_allclose(post.marginal("age_gyr").cdf(ages)[:, 0], LEVELS, atol=3e-3)


def test_seeds(post):
    first = post.sample(5, seed=3)
    np.testing.assert_array_equal(first, post.sample(5, seed=3))
    assert (first[:, :10] != post.sample(5, seed=4)[:, :10]).all()
    assert (post.sample(5)[:, :10] != post.sample(5)[:, :10]).all()


def test_a_star_without_an_answer_yields_nothing_plausible(post, draws):
    assert np.isnan(draws[:, 10]).all()
    assert np.isfinite(post.distribution.log_prob(draws[:2000])[:, :10]).all()
    age = post.marginal("age_gyr")
    for values in (
        age.sample(seed=(1, 2)),
        age.quantile(0.5),
        age.mean(),
        age.cdf(20.0),
        post.distribution.mean(),
    ):
        assert np.isnan(values[10]).all()
        assert np.isfinite(values[:10]).all()


@pytest.mark.parametrize("star", [0, 3, 5, 8])
def test_the_density_integrates_to_one(post, draws, star):
    axes = [np.linspace(x.min(), x.max(), 301) for x in draws[:, star].T]
    centres = np.stack(np.meshgrid(*((axis[1:] + axis[:-1]) / 2 for axis in axes)), -1)
    total = post.distribution[star].prob(centres).numpy().sum() * np.diff(axes)[:, 0].prod()
    assert total == pytest.approx(1, abs=0.01)


def test_moments(post, draws):
    distribution = post.distribution[:10]
    np.testing.assert_allclose(distribution.mean(), draws[:, :10].mean(axis=0, dtype=float), atol=0.03)
    np.testing.assert_allclose(distribution.stddev(), draws[:, :10].std(axis=0, dtype=float), rtol=0.15)
    np.testing.assert_allclose(
        post.marginal("mass").mean()[:10], (10 ** draws[:, :10, 1]).mean(axis=0), rtol=0.005
    )


def test_compiled_gradients_inside_and_outside_the_support(post):
    distribution = post.distribution[0]
    points = tf.constant([[9.6, 0.0], [10.2, 0.0], [4.0, 0.0]])
    value, gradient = tf.function(
        lambda x: tfp.math.value_and_gradient(distribution.log_prob, x), jit_compile=True
    )(points)
    assert value.numpy()[1:].tolist() == [-np.inf, -np.inf]
    assert np.isfinite(gradient).all()
    steps = np.diag([2e-3, 2e-4]).astype("f4")
    differences = distribution.log_prob(points[0] + steps) - distribution.log_prob(points[0] - steps)
    np.testing.assert_allclose(gradient[0], differences / (2 * np.diag(steps)), rtol=0.03)


def test_young_ages_keep_their_precision_when_compiled(post, draws):
    distribution, points = post.distribution[8], draws[:50, 8]
    compiled = tf.function(lambda d, x: d.log_prob(x), jit_compile=True)(distribution, points)
    np.testing.assert_allclose(compiled, distribution.log_prob(points), atol=1e-3)


def test_in_a_joint_distribution_with_its_default_bijector(post):
    joint = tfd.JointDistributionNamedAutoBatched(
        {"star": post.distribution[0], "planet": lambda star: tfd.Normal(star[1], 0.1)}
    )
    drawn = joint.sample(7, seed=(1, 2))
    assert np.isfinite(joint.log_prob(drawn)).all()
    bijector = post.distribution.experimental_default_event_space_bijector()
    assert np.isfinite(post.distribution[0].log_prob(bijector([[-4.0, 0], [4.0, 0]]))).all()


@pytest.mark.parametrize("quantity", ["age_gyr", "log_age", "mass", "log_mass"])
def test_a_marginal_is_consistent(post, quantity):
    marginal, levels = post.marginal(quantity)[:9], np.array([[0.01], [0.49], [0.51], [0.99]], "f4")
    values = marginal.quantile(levels).numpy()
    np.testing.assert_allclose(marginal.cdf(values), levels.repeat(9, 1), atol=3e-4)
    np.testing.assert_allclose(
        marginal.prob(values[1:3].mean(axis=0)), 0.02 / (values[2] - values[1]), rtol=0.02
    )
    assert (marginal.cdf(-50.0).numpy() == 0).all()


@given(
    st.lists(st.tuples(st.floats(0.01, 1), st.floats(-5, 5), st.floats(0.003, 2)), min_size=3, max_size=3),
    st.floats(0.01, 0.99),
)
def test_quantiles_of_any_mixture(components, level):
    weight, mean, sd = np.array(components, "f4").T
    weight /= weight.sum()
    gaussians = Gaussians(weight[:, None], mean[:, None], sd[:, None])
    exact = weight @ norm.cdf((found := quantiles(gaussians, [level])).item(), mean, sd)
    assert exact == pytest.approx(level, abs=1e-3)
    assert cdf(gaussians, found).item() == pytest.approx(exact, abs=5e-6)
    of_tfp = Marginal(*map(tf.constant, (np.log(weight), mean, sd)), None, None).quantile(level).numpy()
    assert weight @ norm.cdf(of_tfp, mean, sd) == pytest.approx(level, abs=1e-3)


def test_a_marginals_quantile_compiles_and_has_a_gradient(post):
    marginal, level = post[:3].marginal("mass"), tf.constant([0.05, 0.5, 0.9])
    with tf.GradientTape() as tape:
        tape.watch(level)
        found = marginal.quantile(level)
    np.testing.assert_allclose(tape.gradient(found, level), 1 / marginal.prob(found), rtol=1e-3)
    np.testing.assert_allclose(tf.function(marginal.quantile, jit_compile=True)(level), found, rtol=1e-4)


def test_modes_and_their_intervals(post, draws):
    summary = post.summary(kde=True)
    assert summary.filter(regex="_mode(_|$)").iloc[10].isna().all()
    for axis, (quantity, unit) in enumerate((("age_gyr", 9), ("mass", 0))):
        low, mode, high = np.log10(summary.filter(regex=f"^{quantity}_mode")[:9].to_numpy().T) + unit
        inside = ((draws[:, :9, axis] > low) & (draws[:, :9, axis] < high)).mean(axis=0)
        assert ((low <= mode) & (mode <= high) & (inside > 0.665) & (inside < 0.75)).all()
        density = post.marginal(("log_age", "log_mass")[axis])[:9].prob
        peak = density(np.linspace(low, high, 40)).numpy().max(axis=0)
        assert (density(mode).numpy() > 0.98 * peak)[summary.flag[:9] == ""].all()


def test_exports_hold_the_same_draws(post):
    draws, table = post.sample(10, seed=2), post.to_dataframe(10, seed=2)
    np.testing.assert_allclose(table.query("star == 3").mass, 10 ** draws[:, 3, 1], rtol=1e-6)
    ages = post.to_arviz(10, seed=2).posterior["age_gyr"].sel(star=3).to_numpy()[0]
    np.testing.assert_allclose(ages, 10 ** (draws[:, 3, 0] - 9), rtol=1e-6)


def test_too_many_draws_are_refused(post):
    with pytest.raises(StelnetError, match="in all"):
        post.sample(10**9)
