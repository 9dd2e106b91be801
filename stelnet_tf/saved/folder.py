"""Reading and writing a model's folder, with checksums. Nothing in it is ever executed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors.numpy

from stelnet_tf.errors import StelnetError, first_problem
from stelnet_tf.paths import atomic, require_unused
from stelnet_tf.saved.config import FORMAT_VERSION, ModelConfig

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
MAX_BYTES = {CONFIG_FILE: 2**22, WEIGHTS_FILE: 2**30}


class DamagedModelError(StelnetError):
    """A model's file is absent, cut short or altered, so a fresh copy may mend it."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}. Copy or download the model again.")


@dataclass(frozen=True)
class SavedModel:
    """All that a model is: its config, and its weights and tables by name."""

    config: ModelConfig
    arrays: Mapping[str, np.ndarray]

    def weights_bytes(self) -> bytes:
        # safetensors writes a transposed array with the wrong values and no error.
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in self.arrays.items()})

    def weights_sha256(self) -> str:
        return hashlib.sha256(self.weights_bytes()).hexdigest()

    def files(self) -> dict[str, bytes]:
        fields = self.config.model_dump(mode="json")
        checksums = {CONFIG_FILE: _fields_sha256(fields), WEIGHTS_FILE: self.weights_sha256()}
        text = json.dumps({**fields, "checksums": checksums}, indent=1) + "\n"
        return {CONFIG_FILE: text.encode(), WEIGHTS_FILE: self.weights_bytes()}

    def array(self, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
        """The array of this name, which must have this shape; None stands for any length."""
        found = self.arrays.get(name)
        if (
            found is None
            or found.ndim != len(shape)
            or any(wanted not in (None, size) for wanted, size in zip(shape, found.shape, strict=True))
        ):
            raise StelnetError(
                f"Model '{self.config.name}' lacks an array '{name}' of shape {shape}, so its weights "
                "do not belong to its config. Copy or download the model again."
            )
        return found


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Create `folder` with all of these files or none of them."""
    require_unused(folder)
    with atomic(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


def read_config(folder: Path) -> ModelConfig:
    return _read_config(folder)[0]


def read_model(folder: Path) -> SavedModel:
    config, weights_sha256 = _read_config(folder)
    path = folder / WEIGHTS_FILE
    content = _read_bytes(path)
    if hashlib.sha256(content).hexdigest() != weights_sha256:
        raise DamagedModelError(path, "does not match its checksum")
    try:
        return SavedModel(config, safetensors.numpy.load(content))
    except safetensors.SafetensorError as error:
        raise DamagedModelError(path, "is not a safetensors file") from error


def _read_config(folder: Path) -> tuple[ModelConfig, str]:
    path = folder / CONFIG_FILE
    content = _read_bytes(path)
    try:
        fields = json.loads(content)
        newer = fields["format_version"] > FORMAT_VERSION
        checksums = {} if newer else dict(fields.pop("checksums"))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DamagedModelError(path, "is not a stelnet_tf config") from error
    if newer:
        raise StelnetError(
            f"{path} has format version {fields['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade stelnet_tf."
        )
    if checksums.keys() != MAX_BYTES.keys():
        raise DamagedModelError(path, f"may name only the files {' and '.join(MAX_BYTES)} in its own folder")
    try:
        config = ModelConfig.model_validate(fields)
    except pydantic.ValidationError as error:
        raise DamagedModelError(path, f"is not valid ({first_problem(error)})") from error
    if _fields_sha256(fields) != checksums[CONFIG_FILE]:
        raise DamagedModelError(path, "does not match its checksum")
    return config, checksums[WEIGHTS_FILE]


def _read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise DamagedModelError(path, "is missing")
    if path.stat().st_size > MAX_BYTES[path.name]:
        raise StelnetError(f"{path} is over the limit of {MAX_BYTES[path.name] >> 20} MiB for this file.")
    return path.read_bytes()


def _fields_sha256(fields: dict[str, Any]) -> str:
    # Of the values, not the text, so that a checkout's line endings do not matter.
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
