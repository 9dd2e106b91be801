import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

import stelnet_tf
from stelnet_tf.learning import running
from stelnet_tf.learning.architecture import Activation
from stelnet_tf.learning.dense import Dense

EXPECTED = {
    Activation.NONE: lambda x: x,
    Activation.RELU: lambda x: np.maximum(x, 0),
    Activation.SMOOTH_RELU: lambda x: x * np.clip(x / 4 + 0.5, 0, 1),
    Activation.SQUAREPLUS: lambda x: x + np.hypot(x, 1),
}
sizes = st.integers(1, 11)


@given(
    sizes,
    sizes,
    sizes,
    st.integers(0, 300),
    st.sampled_from(Activation),
    st.booleans(),
    st.lists(st.booleans(), max_size=3),
)
def test_layers_of_any_size_are_matrix_products(members, units, features, rows, activation, shared, later):
    rng, residual = np.random.default_rng(0), [False, *later]
    expected = inputs = rng.normal(size=(1 if shared else members, features, rows))
    layers = []
    for adds in residual:
        weights, bias = (rng.normal(0, 0.3, (members, units, size)) for size in (expected.shape[1], 1))
        expected = EXPECTED[activation](weights @ expected + bias) + (expected if adds else 0)
        layers.append((weights, bias))
    np.testing.assert_allclose(Dense(layers, activation, residual)(inputs), expected, rtol=1e-4, atol=1e-5)


def test_inputs_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="shape"):
        Dense([(np.ones((2, 3, 4)), np.ones((2, 3, 1)))])(np.ones((1, 5, 10)))


@pytest.mark.parametrize("name", ["mist-dh-tl", "mist-dh-tl@1.0.0", "mist-paper"])
def test_the_way_to_a_gpu_gives_the_same_summary(name, simulated, monkeypatch):
    """A CPU stands in for the device."""
    post, asked = stelnet_tf.load(name).predict(simulated[:600]), []
    expected = post.results(quantities="all")
    monkeypatch.setattr(running, "FEWEST_FOR_GPU", 100)
    monkeypatch.setattr(running, "_gpu", lambda: asked.append(True) or "/CPU:0")
    monkeypatch.setattr(running.SavedLayers, "dense", None)
    pd.testing.assert_frame_equal(post.results(quantities="all"), expected, rtol=1e-2, atol=1e-3)
    assert asked


def test_a_summary_imports_no_tensorflow():
    program = (
        "import sys, stelnet_tf; prior = stelnet_tf.Prior(flat_in_log_age=True);"
        "post = stelnet_tf.load().predict(gaia_g=9.6, ks=8.05, parallax_mas=10.2, prior=prior);"
        "print(post.summary(kde=True, quantities='all').shape[0], {'tensorflow', 'keras'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout.split() == [
        b"1",
        b"set()",
    ]
