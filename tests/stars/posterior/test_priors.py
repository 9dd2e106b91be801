import numpy as np
import pandas as pd
import pytest

import stelnet_tf
from stelnet_tf import Prior, StelnetError
from stelnet_tf.cli import main
from stelnet_tf.stars.tracks.grid import TrackGrid
from stelnet_tf.stars.tracks.priors import feh_density
from stelnet_tf.stars.tracks.reading import read_tracks

STARS = stelnet_tf.example("stars")


def kroupa(mass):
    return (mass / 0.5) ** -np.where(mass < 0.5, 1.3, 2.3)


def bump(age_gyr, mass):
    return np.exp(-(((age_gyr - 3) / 1.5) ** 2) / 2) * mass**3


@pytest.mark.parametrize(
    ("prior", "ratio", "rows"),
    [
        (
            Prior(age_gyr=(1.5, 7), flat_in_log_age=True, imf_slope=5),
            lambda age, mass: ((age > 1.5) & (age < 7)) / age * mass**-5 / kroupa(mass),
            [0, 1, 4, 5, 6, 7],
        ),
        (Prior(weight=bump), bump, [0, 1, 2, 5, 6, 7, 8]),
    ],
    ids=["built in", "function"],
)
def test_a_changed_prior_agrees_with_reweighted_draws(mist, prior, ratio, rows):
    draws = mist.predict(STARS.iloc[rows]).sample(60_000, seed=0).astype(float)
    age, mass = 10 ** (draws[..., 0] - 9), 10 ** draws[..., 1]
    weight = ratio(age, mass) / ratio(age, mass).sum(axis=0)
    found = mist.predict(STARS.iloc[rows], prior=prior).summary()
    assert set(found.prior) == {prior.describe()}
    for quantity, values in (("age_gyr", age), ("mass", mass)):
        for level in (16, 50, 84):
            below = (weight * (values < found[f"{quantity}_p{level}"].to_numpy())).sum(axis=0)
            np.testing.assert_allclose(below, level / 100, atol=0.02)


def test_a_prior_that_the_star_contradicts_is_flagged(mist):
    prior = Prior(age_gyr=(1.5, 7), flat_in_log_age=True, imf_slope=5)
    found = mist.predict(STARS, prior=prior).summary()
    assert found.flag.str.contains("prior_conflict").tolist() == [row in (2, 3, 8) for row in range(9)]
    assert found.age_gyr_p16.min() >= 1.5


def test_a_known_phase_keeps_that_side_alone(mist):
    star = {"teff": 4700, "teff_err": 100, "log_l": -0.35, "log_l_err": 0.04}
    young = mist.predict(**star, phase="pre")
    assert young.summary().p_pre_ms[0] == pytest.approx(1)
    assert young.summary().age_gyr_p84[0] < 0.1
    np.testing.assert_allclose(
        young.log_likelihood([9.9, -0.08]), mist.predict(**star).log_likelihood([9.9, -0.08])
    )
    assert (
        "prior_conflict" in mist.predict(teff=3700, log_l=3, lum_err=0, logg=1, phase="pre").summary().flag[0]
    )


def test_a_function_that_changes_is_read_again():
    slope = [1]
    prior = Prior(weight=lambda age_gyr, mass: mass ** slope[0])
    before, slope[0] = prior.fingerprint(), 2
    assert prior.fingerprint() != before


@pytest.mark.parametrize(
    "options",
    [
        {"phase": "giant"},
        {"age_gyr": (5, 1)},
        {"age_gyr": (100, 200)},
        {"age_gyr": 3},
        {"imf_slope": -2.35},
        {"weight": lambda age_gyr, mass: -(age_gyr**2)},
    ],
)
def test_impossible_priors_are_refused(mist, options):
    with pytest.raises(StelnetError):
        mist.predict(STARS, prior=Prior(**options))


def test_the_command_line_takes_priors(tmp_path):
    (tmp_path / "mine.py").write_text("def old(age_gyr, mass):\n    return age_gyr > 6\n")
    options = ["--prior-weight", f"{tmp_path}/mine.py:old", "--age-range", "0", "9", "--phase", "post"]
    assert main(["predict", "--teff", "5772", "--lum", "1", *options, "-o", f"{tmp_path}/out.csv"]) == 0
    found = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert 6 < found.age_gyr_p16 < found.age_gyr_p84 < 9
    assert found.prior.startswith("post-ZAMS; age 0 to 9 Gyr; times mine.py:old")


def test_the_models_prior_is_a_density_of_living_stars(mist):
    axes = np.linspace(5, np.log10(13.8e9), 1501), np.linspace(-1, np.log10(300), 701)
    centres = np.stack(np.meshgrid(*((axis[1:] + axis[:-1]) / 2 for axis in axes)), -1)
    mass = mist.prior.prob(centres).numpy() * np.diff(axes[0])[0] * np.diff(axes[1])[0]
    assert mass.sum() == pytest.approx(1, abs=0.003)
    draws = mist.prior.sample(50_000, seed=(1, 2))
    assert np.isfinite(mist.prior.log_prob(draws)).mean() > 0.9999
    np.testing.assert_allclose(np.mean(draws, axis=0, dtype=float), np.tensordot(mass, centres, 2), atol=0.01)
    assert mist.prior.log_prob([[9.5, 1.0], [10.2, -0.5]]).numpy().tolist() == [-np.inf, -np.inf]


def test_the_likelihood_leaves_out_uniform_ages_and_kroupas_imf(mist):
    post = mist.predict(STARS)
    points = post.sample(200, seed=0)
    age, mass = np.moveaxis(10 ** points.astype(float), -1, 0)
    removed = post.distribution.log_prob(points) - post.log_likelihood(points)
    np.testing.assert_allclose(np.ptp(removed - np.log(age * mass * kroupa(mass)), axis=0), 0, atol=1e-3)


def test_the_likelihood_is_that_of_the_measurements_on_the_tracks(mist, data):
    post = mist.predict(teff=6100, teff_err=150, log_l=0.1, log_l_err=0.1, feh=0, feh_err=0.1)
    points = post.sample(400, seed=0)
    grid, exact = TrackGrid.from_table(read_tracks(data / "mist/tracks.parquet")), 0
    for feh in np.linspace(-0.4, 0.4, 41):
        _, log_teff, log_l, _ = grid.at(*points[:, 0].T, np.full(len(points), feh)).T
        chi2 = ((10**log_teff - 6100) / 150) ** 2 + ((log_l - 0.1) / 0.1) ** 2 + (feh / 0.1) ** 2
        exact += np.nan_to_num(np.exp(-chi2 / 2)) * feh_density(mist.config.prior, feh, np.ptp(grid.feh))

    def miss(log_density):
        excess = log_density.numpy()[:, 0] - np.log(exact + 1e-300)
        return np.median(np.abs(excess - np.median(excess)))

    assert miss(post.log_likelihood(points)) < 0.15 < miss(post.distribution.log_prob(points))
