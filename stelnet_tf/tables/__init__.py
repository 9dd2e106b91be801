"""Star tables: reading, column names, measurements and writing. No TensorFlow."""

from stelnet_tf.tables.frames import join_results, stars_from_keywords
from stelnet_tf.tables.labels import Labels, read_labels
from stelnet_tf.tables.measurements import Measurements
from stelnet_tf.tables.physics import teff_from_diameter
from stelnet_tf.tables.reading import about, read_table
from stelnet_tf.tables.stars import ColumnPlan, match_columns, measure
from stelnet_tf.tables.writing import write_table

__all__ = [
    "ColumnPlan",
    "Labels",
    "Measurements",
    "about",
    "join_results",
    "match_columns",
    "measure",
    "read_labels",
    "read_table",
    "stars_from_keywords",
    "teff_from_diameter",
    "write_table",
]
