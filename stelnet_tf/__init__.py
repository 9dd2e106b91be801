"""Stellar masses, ages and radii with full Bayesian posteriors, in microseconds."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# TensorFlow reads these once, on import; without them it fills stderr with start-up notes.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Reuses memory. Otherwise each training step maps its buffers afresh, which halves the speed.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
# Otherwise TensorFlow takes nearly all of every GPU's memory at its first use, and JAX three quarters.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

if TYPE_CHECKING:
    from stelnet_tf.api import age_distribution, coeval, evaluate, finetune, load, train
    from stelnet_tf.errors import StelnetError
    from stelnet_tf.examples import example
    from stelnet_tf.stars.posterior.prior_change import Prior

__version__ = "0.2.0"
__all__ = [
    "Prior",
    "StelnetError",
    "age_distribution",
    "coeval",
    "evaluate",
    "example",
    "finetune",
    "load",
    "train",
]

# Imported on first use, so that `stelnet --help` answers at once.
_HOMES = {
    "Prior": "stars.posterior.prior_change",
    "StelnetError": "errors",
    "age_distribution": "api",
    "coeval": "api",
    "evaluate": "api",
    "example": "examples",
    "finetune": "api",
    "load": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stelnet_tf' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
