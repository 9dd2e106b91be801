"""Models as earlier releases saved them. Never rewrite these folders: add a migration."""

from pathlib import Path

import pytest

import stelnet_tf


def test_format_1_opens_whole():
    """A small network, trained on the made-up tracks of tests/tracks/toy.py and then tuned."""
    model = stelnet_tf.load(Path(__file__).parent / "format-1")
    numbers = model.predict(teff=5500, lum=1.5).results().iloc[0, :7].tolist()
    assert numbers == pytest.approx([1.9289, 4.1727, 7.0574, 0.91748, 0.98977, 1.05995, 0.005795], rel=1e-3)
    assert (model.config.parent.name, model.config.calibration.stars) == ("toy", 60)
    assert model.prior.log_prob([9.0, 0.0]) > -10
