import os
import subprocess
import sys
import threading
from importlib.util import find_spec

import keras
import numpy as np
import pytest
from keras import ops

from stelnet_tf.learning import trainer
from stelnet_tf.learning.layers import MemberDense, member_input
from stelnet_tf.learning.recipes import Schedule

# Two rounds, a whole call and part of another.
STEPS = 2 * trainer.ROUND_STEPS + trainer.CALL_STEPS + 7


def tf32_is_off():
    if keras.backend.backend() == "jax":
        import jax

        return jax.config.jax_default_matmul_precision == "highest"
    import tensorflow as tf

    return not tf.config.experimental.tensor_float_32_execution_enabled()


def trained(checkpoints=None, threads=None):
    inputs = member_input(1, 3)
    network = keras.Model(inputs, MemberDense(2, name="answer")(inputs))

    def draw_batch(rng):
        if threads is not None:
            threads.append(threading.current_thread())
        return {"rows": rng.random((16, 5), "f4")}

    def loss(batch):
        assert tf32_is_off()
        assert batch["rows"].shape == (16, 5)
        x, y = ops.split(ops.transpose(batch["rows"])[None], [3], axis=1)
        return ops.mean((network(x) - y) ** 2)

    schedule = Schedule(steps=STEPS, learning_rate=0.02, optimizer="soap", decay=False)
    trainer.fit(network, loss, draw_batch, schedule, seed=1, checkpoints=checkpoints)
    return network.get_weights()[0]


def test_calls_of_many_steps_give_the_weights_of_single_steps(monkeypatch):
    threads = []
    many = trained(threads=threads)
    assert sum(thread is not threading.current_thread() for thread in threads) >= STEPS
    assert not tf32_is_off()
    monkeypatch.setattr(trainer, "CALL_STEPS", 1)
    assert np.abs(many).max() > 0.01
    np.testing.assert_allclose(many, trained(), atol=1e-5)


def test_batches_drawn_ahead_do_not_disturb_a_resumed_run(tmp_path, monkeypatch):
    on_call, steps = trainer._Progress.on_train_batch_end, []

    def stop_once(progress, batch, logs=None):
        on_call(progress, batch, logs)
        steps.append(progress.step)
        if len(steps) == 5:
            raise KeyboardInterrupt

    whole = trained()
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer._Progress, "on_train_batch_end", stop_once)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path)
    np.testing.assert_array_equal(trained(tmp_path), whole)
    assert steps == [20, 40, 60, 80, 100, 100, 120, 140, 160, 180, STEPS]


def test_convolutions_stay_out_of_compiled_loops_only_where_those_are_slow():
    network = keras.Sequential([keras.layers.Conv1D(1, 3)])
    assert trainer._slow_in_loops(network) == (keras.backend.backend() == "jax")


@pytest.mark.skipif(not find_spec("jax"), reason="JAX is not installed")
def test_the_same_holds_with_jax():
    command = [sys.executable, "-m", "pytest", __file__, "-k", "not jax", "-p", "no:cacheprovider"]
    env = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout
