"""Small tables of simulated stars, for trying things out. scripts/make_examples.py makes them."""

from pathlib import Path

import pandas as pd

from stelnet_tf.errors import StelnetError
from stelnet_tf.tables import read_table

FOLDER = Path(__file__).parent


def example(name: str = "stars") -> pd.DataFrame:
    """`stars`, `binaries`, `cluster` or `population`. None holds a real star."""
    tables = {path.stem: path for path in sorted(FOLDER.glob("*.csv"))}
    if name not in tables:
        raise StelnetError(f"There is no example {name!r}. Choose one of {', '.join(tables)}.")
    return read_table(tables[name])
