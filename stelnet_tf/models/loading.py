"""From a name or a saved model to the class that runs it."""

import os
from typing import Any

from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.zoo import resolve


def load(model: str | os.PathLike[str] | None = None) -> Any:
    """A model by name, `name@version`, folder or `hf://owner/repo@tag`; with none, the default."""
    return from_saved(resolve(model))


def from_saved(saved: SavedModel) -> Any:
    if saved.config.network.kind == "spectrum":
        from stelnet_tf.models.spectral import SpectrumModel

        return SpectrumModel(saved)
    from stelnet_tf.models.stellar import StellarModel

    return StellarModel(saved)


def as_model(model: Any) -> Any:
    """A loaded model as it is, or else whatever `load` takes."""
    return model if hasattr(model, "saved") else load(model)
