import keras
import numpy as np
import pytest

import stelnet_tf


@pytest.mark.parametrize("name", ["mist-dh-tl", "mist-paper"])
@pytest.mark.parametrize(("floatx", "policy"), [("float64", "float64"), ("float32", "mixed_float16")])
def test_global_precision_neither_changes_a_keras_model_nor_is_changed(name, floatx, policy):
    def predict():
        model = stelnet_tf.load(name)
        return model.keras_model()(model.keras_inputs(teff=5800, lum=1))["log_mass"].numpy()

    expected = predict()
    keras.config.set_floatx(floatx)
    keras.config.set_dtype_policy(policy)
    try:
        np.testing.assert_array_equal(predict(), expected, strict=True)
        assert (keras.config.floatx(), keras.config.dtype_policy().name) == (floatx, policy)
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
