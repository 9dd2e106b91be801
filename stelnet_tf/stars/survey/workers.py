"""A model on its way to Dask workers."""

import pickle
import threading
from functools import lru_cache
from typing import Any

from stelnet_tf.errors import StelnetError

_lock = threading.Lock()
_unpickled = lru_cache(maxsize=4)(pickle.loads)


def require_dask() -> None:
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise StelnetError("This needs Dask. Install it with: pip install 'stelnet-tf[dask]'") from None


def packed(model: Any) -> Any:
    """The model as one task of a graph, which Dask can run again if the worker that held it dies.

    It travels as bytes, or the scheduler would unpickle it and so build the model.
    """
    from dask import delayed

    return delayed(pickle.dumps(model), pure=True)


def unpacked(parcel: bytes) -> Any:
    """The model, built once in each process."""
    with _lock:
        return _unpickled(parcel)
