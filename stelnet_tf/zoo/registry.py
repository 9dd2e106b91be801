"""The models that ship with the package, and where their published versions lie."""

from pathlib import Path

import pydantic

from stelnet_tf.errors import StelnetError, first_problem
from stelnet_tf.paths import atomic, bundled
from stelnet_tf.saved.fields import Record
from stelnet_tf.saved.folder import CONFIG_FILE

ZOO = bundled("zoo")
# Beside the models' folders, so that it outlives the replacement of one.
RELEASES_FILE = "releases.json"


class Release(Record):
    """One published version of a zoo model. `sha256` is by file name."""

    repo: str
    commit: str
    sha256: dict[str, str]


class Releases(pydantic.RootModel[dict[str, dict[str, Release]]]):
    """By name, then by version."""


def folders() -> dict[str, Path]:
    """The bundled models, by name."""
    return dict(sorted((path.parent.name, path.parent) for path in ZOO.glob(f"*/{CONFIG_FILE}")))


def releases() -> dict[str, dict[str, Release]]:
    path = ZOO / RELEASES_FILE
    try:
        return Releases.model_validate_json(path.read_bytes()).root if path.exists() else {}
    except pydantic.ValidationError as error:
        raise StelnetError(f"{path} is not valid ({first_problem(error)}). Reinstall stelnet_tf.") from error


def record(name: str, version: str, release: Release) -> None:
    """Note where a version was published. The first record of a version stands."""
    known = releases()
    known.setdefault(name, {}).setdefault(version, release)
    with atomic(ZOO / RELEASES_FILE) as draft:
        draft.write_text(Releases(known).model_dump_json(indent=1) + "\n", encoding="utf-8")
