"""A released version's numbers never change. New weights need a new version, and new values here."""

import pytest

import stelnet_tf

# For an F star and then a giant: age_gyr_p50, mass_p16 and mass_p84.
PINNED = {
    "mist": [3.0159, 1.1976, 1.3009, 6.5769, 0.98793, 1.5957],
    "mist-dh-tl": [2.2311, 1.2139, 1.3175, 6.5631, 0.98914, 1.5977],
    "mist-benchmark-tl": [2.6278, 1.2609, 1.3699, 6.5838, 0.98775, 1.5947],
    "mist-paper": [3.6981, 1.1646, 1.2492, 3.6345, 1.2839, 1.4399],
    "mist-paper-dh-tl": [2.5836, 1.1935, 1.215, 3.393, 1.2965, 1.4839],
}
# For a star with Gaia's magnitudes: FROM_GAIA_COLUMNS.
FROM_GAIA_COLUMNS = ["age_gyr_p50", "mass_p16", "mass_p84", "radius_p50", "distance_pc_p84", "av_p50"]
FROM_GAIA = {
    "mist@2.0.0": [7.8936, 0.98966, 1.1909, 1.7217, 162.31, 0.071666],
    "mist-dh-tl@2.0.0": [7.0639, 0.9917, 1.1932, 1.7216, 162.31, 0.071668],
    "mist-benchmark-tl@2.0.0": [7.8968, 1.0175, 1.2238, 1.7215, 162.31, 0.071696],
    "parsec@1.0.0": [7.8379, 0.99816, 1.1505, 1.7203, 162.33, 0.075559],
    "field@1.0.0": [6.7943, 0.99827, 1.2143, 1.6072, 162.48, 0.071956],
    "field-benchmark-tl@1.0.0": [7.2135, 1.0226, 1.2434, 1.6071, 162.48, 0.071919],
}


@pytest.mark.parametrize("label", FROM_GAIA)
def test_outputs_from_magnitudes_are_pinned(label):
    post = stelnet_tf.load(label).predict(gaia_g=9.61, gaia_bp=9.95, gaia_rp=9.10, parallax_mas=6.2)
    found = post.summary(quantities="all")[FROM_GAIA_COLUMNS].iloc[0].tolist()
    assert found == pytest.approx(FROM_GAIA[label], rel=1e-3)


@pytest.mark.parametrize("name", PINNED)
def test_outputs_are_pinned(name):
    stars = {"teff": [6300, 4700], "teff_err": 80, "log_l": [0.5, 1.7], "log_l_err": 0.03, "feh": [0.1, None]}
    found = (
        stelnet_tf.load(f"{name}@1.0.0").predict(**stars).summary()[["age_gyr_p50", "mass_p16", "mass_p84"]]
    )
    assert found.to_numpy().ravel().tolist() == pytest.approx(PINNED[name], rel=1e-3)
