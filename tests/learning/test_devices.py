import os
import subprocess
import sys

import pytest
import tensorflow as tf

from stelnet_tf.learning.devices import full_precision

tf32_is_on = tf.config.experimental.tensor_float_32_execution_enabled


@pytest.fixture(params=[True, False])
def users_setting(request):
    before = tf32_is_on()
    tf.config.experimental.enable_tensor_float_32_execution(request.param)
    yield request.param
    tf.config.experimental.enable_tensor_float_32_execution(before)


def test_xla_is_asked_for_full_precision():
    def program():
        square = tf.function(lambda x: x @ x, jit_compile=True)
        return square.experimental_get_compiler_ir(tf.eye(4))(stage="hlo")

    with full_precision():
        assert "highest" in program()
    assert "highest" not in program()


def test_the_users_setting_comes_back_after_an_error(users_setting):
    with pytest.raises(KeyError), full_precision():
        raise KeyError
    assert tf32_is_on() == users_setting


def test_uses_may_overlap_as_threads_do(users_setting):
    first, second = full_precision(), full_precision()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not tf32_is_on()
    assert tf32_is_on() == users_setting


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, "true false"),
        ({"TF_FORCE_GPU_ALLOW_GROWTH": "false", "XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, "false true"),
    ],
)
def test_gpu_memory_grows_unless_the_user_says_otherwise(own, expected):
    names = ("TF_FORCE_GPU_ALLOW_GROWTH", "XLA_PYTHON_CLIENT_PREALLOCATE")
    env = {name: value for name, value in os.environ.items() if name not in names} | own
    script = f"import os, stelnet_tf; print(*map(os.getenv, {names}))"
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).strip() == expected
