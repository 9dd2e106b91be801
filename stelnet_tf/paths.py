"""Where the package's own files lie, and how outputs are written without leaving half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stelnet_tf.errors import StelnetError

PACKAGE = Path(__file__).parent


def bundled(folder: str) -> Path:
    """The shipped `zoo` or `training` folder: inside an installed wheel, or at the top of a checkout."""
    installed = PACKAGE / "_bundled" / folder
    return installed if installed.is_dir() else PACKAGE.parent / folder


def require_unused(folder: Path) -> None:
    """Refuse an output folder that already holds something."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise StelnetError(f"{folder} already exists, and nothing is overwritten. Choose a new folder.")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `target` only if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".stelnet-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        os.replace(draft, target)
