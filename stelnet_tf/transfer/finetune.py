"""Fine-tuning any model on real calibrators."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stelnet_tf.errors import StelnetError
from stelnet_tf.models.loading import as_model
from stelnet_tf.paths import require_unused
from stelnet_tf.training.recipes import read_recipe
from stelnet_tf.transfer.outcome import Outcome

DEFAULT_BASE = "mist"


def finetune(
    calibrators: Any,
    *,
    base: Any = None,
    output: str | os.PathLike[str] | None = None,
    recipe: str | os.PathLike[str] | None = None,
    force: bool = False,
    **options: Any,
) -> Outcome:
    """Tune `base` on a table of calibrators or a list of them, and score it on held-out stars.

    `options` override the fields of the TOML `recipe`. With `output`, the model is saved in that new
    folder, unless it does not beat its base: that raises NotImprovedError, which `force` waives.
    """
    fields = read_recipe(recipe) if recipe else {}
    if "network" in fields:
        raise StelnetError(f"{recipe} trains a new model. Use `stelnet train`, or a fine-tuning recipe.")
    fields |= {key: value for key, value in options.items() if value is not None}
    if output is not None:
        require_unused(Path(output).expanduser())
        fields.setdefault("name", Path(output).resolve().name)
    model = as_model(base or fields.get("base") or DEFAULT_BASE)
    sources = list(calibrators) if isinstance(calibrators, list | tuple) else [calibrators]
    outcome = _tuned(model, sources, fields)
    if output is not None:
        outcome.save(output, force=force)
    return outcome


def _tuned(base: Any, sources: Sequence[Any], fields: dict[str, Any]) -> Outcome:
    if base.config.network.kind == "spectrum":
        from stelnet_tf.transfer.spectral import tune_spectral

        return tune_spectral(base, sources, fields)
    from stelnet_tf.transfer.stellar import tune_stellar

    return tune_stellar(base, sources, fields)
