"""Figures. They use no pyplot state, so they need no screen."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from stelnet_tf.errors import StelnetError
from stelnet_tf.paths import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#888888"


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def literal(text: object) -> str:
    """Users' text as a label, which Matplotlib would otherwise read as maths between dollar signs."""
    return str(text).replace("$", r"\$")


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    path = Path(path)
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise StelnetError(f"A figure cannot be saved as {path}. End the name in .png, .pdf or .svg.")
    with atomic(path) as draft:
        figure.savefig(draft, dpi=150)
