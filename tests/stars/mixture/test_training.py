import os
import subprocess
import sys

import numpy as np
import pytest

import stelnet_tf
from stelnet_tf import StelnetError
from stelnet_tf.cli import main
from stelnet_tf.learning import trainer
from stelnet_tf.learning.recipes import read_recipe
from stelnet_tf.stars.mixture.examples import EXAMPLE, Teacher
from stelnet_tf.stars.mixture.training import MixtureRecipe, make_examples
from stelnet_tf.stars.paper.network import Scaling, scaled_answers
from stelnet_tf.stars.paper.training import PaperRecipe, fit_members
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.tracks.grid import TrackGrid
from stelnet_tf.stars.tracks.world import Cells, World
from stelnet_tf.zoo.format.stellar import TrackPrior
from tests.stars.tracks.toy import toy_tracks

RECIPE = """
name = "toy"
stars = 20000
examples = 6000
schedule = {steps = 1200, batch_size = 64, learning_rate = 0.02}

[network]
kind = "mixture"
members = 2
width = 12
depth = 2
head_width = 12
state_width = 12
pre_components = 1
post_components = 1
"""
# The trainer is the same for every model, and this one compiles far sooner.
SMALL = """
network = {kind = "paper", members = 3, width = 16, depth = 2}
schedule = {steps = 400, batch_size = 64, learning_rate = 0.02, optimizer = "soap"}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    toy_tracks().to_parquet(folder / "tracks.parquet")
    (folder / "toy.toml").write_text(RECIPE)
    (folder / "small.toml").write_text(SMALL)
    return folder


def train(folder, name, recipe="small"):
    return main(
        ["train", f"{folder}/{recipe}.toml", "--tracks", f"{folder}/tracks.parquet", "-o", f"{folder}/{name}"]
    )


@pytest.fixture(scope="module")
def whole(folder):
    assert train(folder, "whole") == 0
    return stelnet_tf.load(folder / "whole")


def test_a_short_run_learns_the_toy_tracks_with_members_that_differ(folder):
    assert train(folder, "toy", "toy") == 0
    toy = stelnet_tf.load(folder / "toy")
    stars = toy_tracks().query("initial_feh == 0 and eep == 400 and 0.9 < initial_mass < 2")
    found = toy.predict(teff=10**stars.log_teff, log_l=stars.log_l).summary(quantities=["mass", "teff"])
    np.testing.assert_allclose(found.mass_p50, stars.initial_mass, rtol=0.08)
    np.testing.assert_allclose(found.teff_p50, 10**stars.log_teff, rtol=0.02)
    assert (found.log_mass_model_err > 0).all()
    assert not (folder / "toy.checkpoints").exists()


def test_examples_are_summed_once_and_are_the_posteriors_of_their_inputs(mist, folder, monkeypatch):
    recipe, world = (
        MixtureRecipe.parse(read_recipe(folder / "toy.toml")),
        World([Cells(TrackGrid.from_table(toy_tracks()), TrackPrior())]),
    )
    made = make_examples(recipe, world, Corrections.of(mist.saved), folder / "examples")
    monkeypatch.delattr(Teacher, "examples")
    again = make_examples(recipe, world, Corrections.of(mist.saved), folder / "examples")
    np.testing.assert_array_equal(made["post"], again["post"])
    # Where the tracks are dense, a true Teff lies about one of its error bars from the measured one.
    examples = made["post"].view(EXAMPLE)[:, 0]
    examples = examples[examples["trust"] > 0]
    pulls = (examples["draws"][:, 2] - examples["inputs"][:, :1]) / examples["inputs"][:, 4:5]
    assert 0.5 < np.median(np.abs(pulls)) < 0.9


def test_a_stopped_run_resumes_to_the_same_weights(whole, folder, monkeypatch, capsys):
    on_step = trainer._Progress.on_train_batch_end

    def stop_midway(progress, batch, logs=None):
        on_step(progress, batch, logs)
        if progress.step == 200:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(trainer._Progress, "on_train_batch_end", stop_midway)
        assert train(folder, "resumed") == 130
    assert not (folder / "resumed").exists()
    assert train(folder, "resumed") == 0
    assert "Resuming training at step 160" in capsys.readouterr().err
    assert stelnet_tf.load(folder / "resumed").saved.weights_sha256() == whole.saved.weights_sha256()


def test_an_existing_folder_is_kept(whole, folder, capsys):
    assert train(folder, "whole") == 2
    assert "nothing is overwritten" in capsys.readouterr().err


def test_a_misspelt_setting_is_refused(folder):
    recipe = read_recipe(folder / "toy.toml") | {"flaten": 0.5}
    with pytest.raises(StelnetError, match="flaten"):
        stelnet_tf.train(recipe, folder / "misspelt", data=folder / "tracks.parquet")


def test_two_devices_train_as_one_does(folder):
    script = """
import sys, numpy as np, stelnet_tf, tensorflow as tf
from stelnet_tf.learning.recipes import read_recipe
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
recipe = read_recipe("small.toml") | {"schedule": {"steps": 20, "batch_size": 64, "learning_rate": 0.01}}
one = stelnet_tf.train(recipe, "one", data="tracks.parquet").saved.arrays
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    two = stelnet_tf.train(recipe, "two", data="tracks.parquet").saved.arrays
assert np.abs(one["answer.bias"]).max() > 0.01
np.testing.assert_allclose(one["answer.bias"], two["answer.bias"], atol=1e-3)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, env=os.environ
    )
    assert done.returncode == 0, done.stderr


def test_the_papers_recipe_trains_and_scores_its_test_points(whole):
    config = whole.config
    scores = {score.metric: score for score in config.scores}
    assert scores["mass scaled MSE"].value < 0.005
    assert scores["mass scaled MSE"].stars == 5 * 808 // 5


def test_the_bootstrap_spread_matches_the_analytic_posterior_of_a_regression():
    """y = 0.1 x^3 + noise. A network of no hidden layer, given x and x^3, is a linear regression."""
    rng, noise = np.random.default_rng(0), 0.3
    x = rng.uniform(-2, 2, 200)
    y = 0.1 * x**3 + noise * rng.standard_normal(len(x))
    points = np.stack([x / 2, x**3 / 8, y, y], axis=1)
    schedule = {"steps": 800, "batch_size": 256, "learning_rate": 0.1}
    recipe = PaperRecipe.parse({"network": {"members": 100, "width": 1, "depth": 1}, "schedule": schedule})
    recipe = recipe.model_copy(update={"network": recipe.network.model_copy(update={"depth": 0})})
    network = fit_members(recipe, [points, points], rng)

    at = np.linspace(-2.5, 2.5, 7)
    inputs = np.stack([at / 2, at**3 / 8], dtype="f4")
    identity = Scaling(np.zeros((2, 1, 4, 1), "f4"), np.ones((2, 1, 4, 1), "f4"))
    members = np.asarray(scaled_answers(network, 100, identity, inputs))[:, :, 0].reshape(200, -1)
    design, wanted = np.c_[points[:, :2], np.ones(len(x))], np.r_[inputs, np.ones((1, len(at)))]
    covariance = noise**2 * np.linalg.inv(design.T @ design)
    mean, sd = np.linalg.lstsq(design, y)[0] @ wanted, np.sqrt(np.diag(wanted.T @ covariance @ wanted))
    assert np.abs((members.mean(axis=0) - mean) / sd).max() < 0.3
    np.testing.assert_allclose(members.std(axis=0), sd, rtol=0.2)
