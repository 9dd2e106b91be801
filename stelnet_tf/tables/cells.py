"""Cells as numbers, and text columns as typed ones where that loses nothing."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

EMPTY = ("", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-", "--", "---", "...", "?", "\u2014")
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_IDENTIFIER = r"^[-+]?(0\d+|\d{16,})$"  # leading zeros, or more digits than a float holds
_LABEL = r"(^|[\W_])(name|system|id|toi|koi)$"  # in such a column 101.10 is not 101.1


def numbers(column: pd.Series) -> np.ndarray:
    """The cells as float64: NaN where empty, and infinite where they hold anything but a number."""
    if column.dtype.kind in "fiu":
        plain = isinstance(column.dtype, np.dtype)
        return column.to_numpy(np.float64) if plain else column.to_numpy(np.float64, na_value=np.nan)
    text = pa.array(column.astype("str"))
    try:
        values = pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        text = _without_empties(pc.replace_substring(pc.utf8_trim_whitespace(text), "\u2212", "-"))
        values = pc.cast(pc.if_else(pc.match_substring_regex(text, NUMBER), text, "inf"), pa.float64())
    return values.to_numpy(zero_copy_only=False)


def exact_schema(chunks: Iterable[pa.Table]) -> pa.Schema:
    """For tables of text, the narrowest of int64, float64 and text that holds every cell of a column."""
    possible: dict[str, list[pa.DataType]] = {}
    gaps, filled = set(), set()
    for chunk in chunks:
        schema = chunk.schema
        for name, column in zip(chunk.column_names, chunk.columns, strict=True):
            cells = _without_empties(column)
            kinds = [pa.int64()] if re.search(_LABEL, name.lower()) else [pa.int64(), pa.float64()]
            possible[name] = [kind for kind in possible.get(name, kinds) if _holds(kind, cells)]
            if cells.null_count:
                gaps.add(name)
            if cells.null_count < len(cells):
                filled.add(name)
    fields = []
    for field in schema:
        kinds = possible[field.name] if field.name in filled else possible[field.name][1:]
        fields.append(field.with_type([*kinds, pa.string()][0]).with_nullable(field.name in gaps))
    return pa.schema(fields)


def with_types(text: pa.Table, schema: pa.Schema) -> pa.Table:
    """A table of text in the types that `exact_schema` found for it."""
    columns = [
        column if field.type == pa.string() else pc.cast(_without_empties(column), field.type)
        for column, field in zip(text.columns, schema, strict=True)
    ]
    return pa.table(columns, schema=schema)


def _without_empties(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(EMPTY, text.type)), None, text)


def _holds(kind: pa.DataType, cells: pa.Array) -> bool:
    try:
        values = pc.cast(cells, kind)
    except pa.ArrowInvalid:
        return False
    if kind == pa.int64():
        return not pc.any(pc.not_equal(pc.cast(values, pa.string()), cells)).as_py()
    return not pc.any(pc.match_substring_regex(cells, _IDENTIFIER)).as_py()
