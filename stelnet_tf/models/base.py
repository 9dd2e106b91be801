"""What every kind of model can do."""

import os
from pathlib import Path

from stelnet_tf.saved.config import ModelConfig
from stelnet_tf.saved.folder import SavedModel, write_folder


class Model:
    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    @property
    def config(self) -> ModelConfig:
        return self.saved.config

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a new folder, whole or not at all."""
        write_folder(Path(folder), self.saved.files())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.config.label}>"
