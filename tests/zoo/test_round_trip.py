import pandas as pd

import stelnet_tf


def test_published_versions_predict_as_the_originals_do(hub):
    stars = stelnet_tf.example("stars")
    for name, version in (("mist", "1.0.0"), ("mist-dh-tl", "2.0.0")):
        stelnet_tf.load(name).publish("lab/ages", version)
    for name, version in (("mist", "1.0.0"), ("mist-dh-tl", "2.0.0")):
        loaded, original = stelnet_tf.load(f"hf://lab/ages@{version}"), stelnet_tf.load(name)
        pd.testing.assert_frame_equal(
            loaded.predict(stars).summary(), original.predict(stars).summary(), check_exact=True
        )
