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
        return np.asarray(column, np.float64) if plain else column.to_numpy(np.float64, na_value=np.nan)
    text = _without_empties(pa.array(column.astype("str")))
    if (values := cast_if_possible(text, pa.float64())) is None:
        text = _without_empties(pc.replace_substring(pc.utf8_trim_whitespace(text), "\u2212", "-"))
        values = pc.cast(pc.if_else(pc.match_substring_regex(text, NUMBER), text, "inf"), pa.float64())
    return values.to_numpy(zero_copy_only=False)


def cast_if_possible(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        pc.cast(text[:100], kind)  # a cast that fails in every cell is slow
        return pc.cast(text, kind)
    except pa.ArrowInvalid:
        return None


def all_bytes(text: pa.ChunkedArray) -> bytes:
    """The cells of a `pa.string()` column end to end. One search of these beats one in each cell."""
    parts = []
    for chunk in filter(len, text.chunks):
        _, offsets, content = chunk.buffers()
        start, end = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]].tolist()
        parts.append(content[start:end] if end > start else b"")
    return b"".join(parts)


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
    pairs = zip(text.columns, schema.types, strict=True)
    columns = [cells if kind == cells.type else _without_empties(cells).cast(kind) for cells, kind in pairs]
    return pa.table(columns, schema=schema)


def _without_empties(text: pa.Array) -> pa.Array:
    if (pc.min(pc.binary_length(text)).as_py() or 0) > max(map(len, EMPTY)):
        return text
    empty = pc.is_in(pc.ascii_lower(text), pa.array(EMPTY, text.type))
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _holds(kind: pa.DataType, cells: pa.Array) -> bool:
    if (values := cast_if_possible(cells, kind)) is None:
        return False
    if kind == pa.int64():
        return not pc.any(pc.not_equal(pc.cast(values, pa.string()), cells)).as_py()
    whole = cells.filter(pc.equal(values, pc.floor(values)))
    return not pc.any(pc.match_substring_regex(whole, _IDENTIFIER)).as_py()
