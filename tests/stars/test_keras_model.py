import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

import stelnet_tf
from stelnet_tf import StelnetError

# Full rows, then missing errors, missing values, errors past both limits, and an [Fe/H] off the grid.
STARS = pd.DataFrame(
    [
        [5772, 50, 0.0, 0.02, 0.0, 0.05, 4.44, 0.05],
        [3810, 100, -0.55, 0.04, 0.1, 0.1, 4.0, 0.2],
        [6300, None, 0.5, None, 0.1, None, 4.1, None],
        [4700, 80, 1.7, 0.03, None, None, None, None],
        [6000, 1, 0.2, 2.0, -2.1, 0.05, None, None],
    ],
    columns=["teff", "teff_err", "log_l", "log_l_err", "feh", "feh_err", "logg", "logg_err"],
    dtype=float,
)
FIELDS = {"probit_age": "age", "probit_age_sd": "age_sd", "log_mass": "mass", "log_mass_sd": "mass_sd"}


def answers(network, model):
    found = network(model.keras_inputs(STARS))
    return {name: np.asarray(value) for name, value in found.items()}


def reloaded(network, folder):
    network.save(folder / "network.keras")
    assert "stelnet_tf" not in network.to_json()  # so that plain Keras can load it
    return keras.models.load_model(folder / "network.keras")


@pytest.mark.parametrize(("name", "member"), [("mist", 0), ("mist-dh-tl", 3), ("mist-benchmark-tl@1.0.0", 2)])
def test_a_reloaded_member_gives_its_part_of_the_posterior(name, member, tmp_path):
    model = stelnet_tf.load(name)
    mixture = model.predict(STARS).mixture()
    phases = [
        answers(reloaded(model.keras_model(phase, member), tmp_path), model) for phase in ("pre", "post")
    ]
    for output, field in (FIELDS | {"correlation": "correlation"}).items():
        found = np.hstack([phase[output] for phase in phases])
        np.testing.assert_allclose(found, getattr(mixture, field)[member].T, atol=1e-3)
    shares = log_softmax([phase["log_evidence"] for phase in phases], axis=0)
    log_weight = np.hstack([p["log_weight"] + s[:, None] for p, s in zip(phases, shares, strict=True)])
    expected = np.exp(mixture.log_weight[member].T) * model.config.network.members
    np.testing.assert_allclose(np.exp(log_weight), expected, atol=1e-3)


@pytest.mark.parametrize(("side", "phase"), [(0, "pre"), (1, "post")])
def test_the_papers_members_average_to_their_phase(side, phase, tmp_path):
    model = stelnet_tf.load("mist-paper-dh-tl")
    mixture = model.predict(STARS).mixture()
    first, *others = (model.keras_model(phase, member) for member in range(model.config.network.members))
    members = [answers(network, model) for network in (reloaded(first, tmp_path), *others)]
    for output, expected in (("log_age", mixture.age), ("log_mass", mixture.mass)):
        np.testing.assert_allclose(np.mean([x[output] for x in members], 0), expected[0, side], atol=1e-3)


@pytest.mark.parametrize("name", ["mist-dh-tl", "mist-paper"])
def test_a_new_head_learns_on_the_features(name, capsys):
    model = stelnet_tf.load(name)
    network = model.keras_model()
    network.summary()
    assert "features" in capsys.readouterr().out
    head = keras.layers.Dense(1, kernel_initializer="zeros")(network.get_layer("features").output)
    new = keras.Model(network.input, head)
    new.compile(keras.optimizers.Adam(1e-4), "mse", run_eagerly=True)
    inputs = model.keras_inputs(STARS)
    before, after = (new.train_on_batch(inputs, np.ones(len(STARS))) for _ in range(2))
    assert after < before


@pytest.mark.parametrize("choice", [{"phase": "giant"}, {"member": -1}, {"member": 99}])
def test_a_part_that_does_not_exist_is_refused(mist, choice):
    with pytest.raises(StelnetError, match=f"The {next(iter(choice))} is"):
        mist.keras_model(**choice)
