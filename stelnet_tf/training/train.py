"""Training any model from its recipe."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stelnet_tf.errors import StelnetError
from stelnet_tf.fetch import fetched
from stelnet_tf.models.loading import from_saved
from stelnet_tf.paths import require_unused
from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.training.recipes import read_recipe


def train(
    recipe: str | os.PathLike[str] | Mapping[str, Any],
    output: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
) -> Any:
    """Train a model, save it in the new folder `output`, and return it.

    `data` is the tracks or the grid of spectra; by default, what `stelnet fetch` has downloaded. A run
    that was stopped goes on from its checkpoint when it is started again.
    """
    fields = dict(recipe) if isinstance(recipe, Mapping) else read_recipe(recipe)
    if not isinstance(fields.get("network"), Mapping):
        raise StelnetError(
            "The recipe has no [network] table. If it fine-tunes a model, use `stelnet finetune --recipe`."
        )
    folder = Path(output).expanduser().resolve()
    require_unused(folder)
    checkpoints = folder.with_name(f"{folder.name}.checkpoints")
    model = from_saved(_trained(fields, Path(data).expanduser() if data else None, checkpoints))
    model.save(folder)
    for checkpoint in checkpoints.glob("?" * 16 + ".safetensors"):
        checkpoint.unlink()
    with contextlib.suppress(OSError):
        checkpoints.rmdir()
    return model


def _trained(fields: dict[str, Any], data: Path | None, checkpoints: Path) -> SavedModel:
    if fields["network"].get("kind") == "spectrum":
        from stelnet_tf.training.spectral import train_spectral

        return train_spectral(fields, data, checkpoints)
    from stelnet_tf.tracks.reading import read_tracks

    tracks = read_tracks(data or fetched("mist"))
    if fields["network"].get("kind") == "paper":
        from stelnet_tf.training.paper import train_paper_model

        return train_paper_model(fields, tracks, checkpoints)
    from stelnet_tf.training.mixture import train_mixture_model

    return train_mixture_model(fields, tracks, checkpoints)
