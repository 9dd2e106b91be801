import keras
import numpy as np
import pandas as pd
import pytest

import stelnet_tf


@pytest.mark.parametrize("name", ["mist-dh-tl", "mist-paper"])
@pytest.mark.parametrize(("floatx", "policy"), [("float64", "float64"), ("float32", "mixed_float16")])
def test_global_precision_neither_changes_a_prediction_nor_is_changed(name, floatx, policy):
    def predict():
        model = stelnet_tf.load(name)
        of_keras = model.keras_model()(model.keras_inputs(teff=5800, lum=1))["log_mass"].numpy()
        return model.predict(teff=5800, lum=1).results(), of_keras

    expected = predict()
    keras.config.set_floatx(floatx)
    keras.config.set_dtype_policy(policy)
    try:
        results, of_keras = predict()
        pd.testing.assert_frame_equal(results, expected[0], check_exact=True)
        np.testing.assert_array_equal(of_keras, expected[1], strict=True)
        assert (keras.config.floatx(), keras.config.dtype_policy().name) == (floatx, policy)
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
