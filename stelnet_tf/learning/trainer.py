"""The one training loop: Keras's `fit` with an XLA step, a progress bar and checkpoints."""

import contextlib
import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy
from tqdm import tqdm

from stelnet_tf.errors import StelnetError
from stelnet_tf.learning.devices import full_precision
from stelnet_tf.learning.layers import Tensor
from stelnet_tf.learning.recipes import Schedule
from stelnet_tf.learning.soap import Soap
from stelnet_tf.paths import atomic

Batch = Mapping[str, Tensor]  # each with the batch's rows first, which is how devices share them
ROUND_STEPS = 80  # between SOAP's refreshes; checkpoints fall at the ends of rounds
CALL_STEPS = ROUND_STEPS // 4  # run without a return to Python
CHECKPOINT_SECONDS = 30.0

log = logging.getLogger("stelnet_tf")


def all_gpus() -> contextlib.AbstractContextManager:
    """Build a network and call `fit` inside this to spread each batch over several GPUs, if there are."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if not tf.distribute.has_strategy() and len(tf.config.list_logical_devices("GPU")) > 1:
            return tf.distribute.MirroredStrategy().scope()
    return contextlib.nullcontext()


@full_precision()
def fit(
    network: keras.Model,
    loss: Callable[[Batch], Tensor],
    draw_batch: Callable[[np.random.Generator], Batch],
    schedule: Schedule,
    *,
    seed: int,
    checkpoints: Path | None = None,
    label: str = "training",
) -> None:
    """Minimise `loss`, a scalar that calls `network`, averages over rows and sums over members.

    Each step's generator depends on the seed and the step alone, so a run that resumes from the
    folder `checkpoints` ends with the weights of one that was never stopped. Every batch has the
    same shapes.
    """

    def batch(step: int) -> Batch:
        return draw_batch(np.random.default_rng([seed, step]))

    objective = _Objective(network, loss, batch(0))
    objective.compile(
        _optimizer(schedule),
        jit_compile=not objective.mirrored,
        # In a longer call, a mirrored loss would not know how many rows its device has.
        steps_per_execution=1 if objective.mirrored or _slow_in_loops(network) else CALL_STEPS,
        auto_scale_loss=False,
    )
    objective.optimizer.build(objective.trainable_variables)

    progress = _Progress([*network.weights, *objective.optimizer.variables], schedule, label)
    if checkpoints:
        # Named after the run, so that another recipe or other data never resume from it.
        run = hashlib.sha256(schedule.model_dump_json().encode())
        for array in (*batch(0).values(), *(weight.numpy() for weight in network.weights)):
            run.update(np.ascontiguousarray(array).data)
        progress.resume(checkpoints / f"{run.hexdigest()[:16]}.safetensors")
    first = int(objective.optimizer.iterations.numpy())

    if first < schedule.steps:
        progress.bar = tqdm(desc=label, initial=first, total=schedule.steps, unit="step", disable=None)
        with progress.bar, ThreadPoolExecutor(1) as worker:
            batches = _Batches(batch, range(first, schedule.steps), worker)
            objective.fit(batches, callbacks=[progress], verbose=0, shuffle=False)


class _Batches(keras.utils.PyDataset):
    """Drawn ahead, and by index: Keras skips some of a generator's when it spreads them over devices."""

    def __init__(self, batch: Callable[[int], Batch], steps: range, worker: Executor) -> None:
        super().__init__()
        self.batch, self.steps, self.worker = batch, steps, worker
        self.coming: dict[int, Future[Batch]] = {}

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> tuple[Batch]:
        if keras.backend.backend() == "tensorflow":  # where tf.data already asks ahead, on its own thread
            return (self.batch(self.steps[index]),)
        for step in self.steps[index : index + CALL_STEPS + 1]:
            if step not in self.coming:
                self.coming[step] = self.worker.submit(self.batch, step)
        return (self.coming.pop(self.steps[index]).result(),)


def _slow_in_loops(network: keras.Model) -> bool:
    """On a CPU, JAX's convolutions take ten times as long inside a compiled loop."""
    if keras.backend.backend() != "jax":
        return False
    import jax

    return jax.default_backend() == "cpu" and any(isinstance(x, keras.layers.Conv1D) for x in network.layers)


def _optimizer(schedule: Schedule) -> keras.optimizers.Optimizer:
    rate = _Triangle(schedule) if schedule.decay else schedule.learning_rate
    return Soap(rate) if schedule.optimizer == "soap" else keras.optimizers.Adam(rate, epsilon=1e-8)


class _Triangle(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule

    def __call__(self, step: Tensor) -> Tensor:
        step, steps = keras.ops.cast(step, "float32"), self.schedule.steps
        warm_up = (step + 1) / min(500, 1 + steps / 20)
        return self.schedule.learning_rate * keras.ops.minimum(warm_up, 1 - step / steps)


class _Objective(keras.Model):
    def __init__(self, network: keras.Model, loss: Callable[[Batch], Tensor], example: Batch) -> None:
        super().__init__(name="objective")
        self.network, self.batch_loss, self.built = network, loss, True
        self.mirrored = False
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            # XLA cannot compile the exchange of gradients between devices, so there it gets the rest.
            if self.distribute_strategy.num_replicas_in_sync > 1:
                self.mirrored, self.batch_loss = True, tf.function(loss, jit_compile=True)
            else:
                # Keras hides the number of rows from a call of many steps.
                shapes = {name: array.shape for name, array in example.items()}
                self.batch_loss = lambda batch: loss(
                    {k: tf.ensure_shape(x, shapes[k]) for k, x in batch.items()}
                )

    def call(self, batch: Batch) -> Tensor:
        return self.batch_loss(batch)

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Tensor:
        return y_pred / self.distribute_strategy.num_replicas_in_sync if self.mirrored else y_pred


class _Progress(keras.callbacks.Callback):
    bar: tqdm

    def __init__(self, state: list[keras.Variable], schedule: Schedule, label: str) -> None:
        super().__init__()
        self.state, self.steps, self.label = state, schedule.steps, label
        self.step, self.saved_at = 0, time.monotonic()
        self.checkpoint: Path | None = None

    def resume(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        if checkpoint.exists():
            arrays = safetensors.numpy.load_file(checkpoint)
            for index, variable in enumerate(self.state):
                variable.assign(arrays[str(index)])
            self.step = int(arrays["step"])
            log.info("Resuming %s at step %d of %d.", self.label, self.step, self.steps)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step = min(self.step + self.model.steps_per_execution, self.steps)
        if self.step % ROUND_STEPS and self.step < self.steps:
            return
        if hasattr(self.model, "jax_state_sync"):
            self.model.jax_state_sync()
        loss = float(logs["loss"])
        if not np.isfinite(loss):
            raise StelnetError(f"Training diverged by step {self.step}. Lower the learning rate.")
        self.model.reset_metrics()
        self.bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
        self.bar.update(self.step - self.bar.n)
        if isinstance(self.model.optimizer, Soap):
            self.model.optimizer.refresh()
        if self.checkpoint and time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
            arrays = {
                str(index): np.array(variable.numpy(), order="C") for index, variable in enumerate(self.state)
            }
            with atomic(self.checkpoint) as draft:
                safetensors.numpy.save_file({**arrays, "step": np.array(self.step)}, draft)
            self.saved_at = time.monotonic()
