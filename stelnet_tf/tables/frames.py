"""Tables in memory: between pandas, Arrow, astropy and keyword arguments, with units and exact integers."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.internals import create_dataframe_from_blocks

from stelnet_tf.errors import StelnetError

NOTES = ("unit", "description", "ucd")  # of a column. A DataFrame keeps them in attrs["units"] and so on.


def unit_field(name: str, kind: pa.DataType, unit: str = "", nullable: bool = True, **more: str) -> pa.Field:
    return pa.field(name, kind, nullable, {k: v for k, v in {"unit": unit, **more}.items() if v} or None)


def notes_of(field: pa.Field) -> dict[str, Any]:
    return {key: text.decode() for key in NOTES if (text := (field.metadata or {}).get(key.encode()))}


def yaml_notes(lines: list[str]) -> dict[str, dict[str, Any]]:
    """Each column's notes, from the YAML in which astropy keeps them."""
    from astropy.table.meta import get_header_from_yaml

    columns = ({**column.get("meta", {}), **column} for column in get_header_from_yaml(lines)["datatype"])
    return {column["name"]: {key: str(column[key]) for key in NOTES if key in column} for column in columns}


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Integers beside empty cells become pandas' nullable integers, since floats would round long ids."""
    frame = table.to_pandas(ignore_metadata=True, split_blocks=False, use_threads=False)
    for position, column in enumerate(table.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            frame.isetitem(position, nullable_integer(column.type).__from_arrow__(column))
    return _with_notes(frame, {field.name: notes_of(field) for field in table.schema})


def nullable_integer(kind: pa.DataType) -> Any:
    return pd.api.types.pandas_dtype(str(kind).replace("uint", "UInt").replace("int", "Int"))


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """The frame's columns, after its index if that has a name."""
    notes = {name: notes_in(frame, name) for name in frame}
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return _table((name, _arrow_array(cells), notes.get(name, {})) for name, cells in frame.items())


def from_astropy(table: Any) -> pa.Table:
    return _table((name, masked_to_arrow(cells), _astropy_notes(cells)) for name, cells in table.items())


def to_astropy(table: pa.Table, gaps: Collection[str] = ()) -> Any:
    """A `plain` table. The columns named in `gaps` are masked, even if these rows have no empty cell."""
    from astropy.table import Column, MaskedColumn, Table

    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        (cells, shape), notes = leaves(column), notes_of(field)
        text, notes["meta"] = cells.type == pa.string(), {"ucd": notes.pop("ucd")} if "ucd" in notes else {}
        masked = (cells.null_count or field.name in gaps) and not (text or pa.types.is_floating(cells.type))
        if cells.type == pa.int8() or (masked and cells.type.bit_width < 64):
            # FITS has no int8 and no empty truth value, and marks a gap with a number that no cell may hold.
            cells = pc.cast(cells, f"int{max(16, 2 * cells.type.bit_width)}")
        values = np.asarray(cells.fill_null("" if text else 0) if masked or text else cells)
        if masked:
            fill = np.iinfo(values.dtype).min or 2**63 - 1
            notes |= {"mask": np.reshape(cells.is_null(), shape), "fill_value": fill}
        kind, values = MaskedColumn if masked else Column, values.astype(str) if text else values
        columns.append(kind(values.reshape(shape), field.name, copy=False, **notes))
    return Table(columns, copy=False)


def leaves(column: pa.ChunkedArray) -> tuple[pa.Array, list[int]]:
    """The numbers of a column with an array in each cell, and their shape. Any other column is its own."""
    cells, shape = column.combine_chunks(), [len(column)]
    while pa.types.is_fixed_size_list(cells.type):
        shape.append(cells.type.list_size)
        cells = cells.values.slice(cells.offset * shape[-1], len(cells) * shape[-1])
    return cells, shape


def plain(table: pa.Table, *, arrays: bool = True) -> pa.Table:
    """The table in numbers, booleans, text and perhaps arrays of one size, as every format can hold it."""
    for place, field in enumerate(table.schema):
        kind = leaves(table[place][:0])[0].type if arrays else field.type
        if not (is_number(kind) or kind == pa.bool_()):
            table = table.set_column(place, field.with_type(pa.string()), as_text(table[place]))
    return table


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pc.cast(cells, pa.string())
    except pa.ArrowException:  # an array or a record in each cell
        texts = [None if cell is None else json.dumps(cell, default=str) for cell in cells.to_pylist()]
        return pa.chunked_array([pa.array(texts, pa.string())])


def masked_to_arrow(column: Any) -> pa.Array:
    """Any astropy or numpy column: masked, big-endian, of bytes, or with an array in each cell."""
    if not isinstance(column, np.ndarray):  # such as Time and SkyCoord
        return pa.array(column.to_string() if hasattr(column, "to_string") else np.asarray(column.value))
    values = np.asarray(getattr(column, "unmasked", column))
    mask = np.broadcast_to(np.asarray(getattr(column, "mask", False)), values.shape).ravel()
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
    if flat.dtype.kind == "S" and (flat.view("u1") > 127).any():
        flat = np.strings.decode(flat, "utf-8", "replace")
    if flat.dtype.kind in "Oc":
        array = _arrow_array(pd.Series([getattr(x, "tolist", lambda x=x: x)() for x in flat]).mask(mask))
    else:
        array = pa.array(flat, mask=mask if mask.any() else None)
        array = array.cast(pa.string()) if flat.dtype.kind == "S" else array
    for size in values.shape[:0:-1]:
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def from_mapping(mapping: Mapping[str, Any]) -> pd.DataFrame:
    """Scalars, sequences and Quantities, broadcast against each other. Series pair by their index."""
    given = {name: _quantity_if_any(values) for name, values in mapping.items() if values is not None}
    series = {name: values for name, values in given.items() if isinstance(values, pd.Series)}
    index = next((values.index for values in series.values()), pd.Index([]))
    for name, values in series.items():
        if not values.index.equals(index):
            if not (values.index.is_unique and len(values) == len(index) and values.index.isin(index).all()):
                raise StelnetError(f"The index of '{name}' is unlike that of another Series. Align them.")
            given[name] = values.loc[index]
    arrays = {name: _cells(name, values) for name, values in given.items()}
    lengths = {len(array) for array in arrays.values()} - {1} or {1}
    if len(lengths) > 1:
        found = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise StelnetError(f"Give one value, or one for each star: {found}.")
    (stars,) = lengths
    arrays = {name: a if len(a) == stars else a.repeat(stars) for name, a in arrays.items()}
    if arrays and all(type(a) is np.ndarray and a.dtype.kind in "fib" for a in arrays.values()):
        frame = frame_of({name: a.copy() for name, a in arrays.items()}, pd.RangeIndex(stars))
    else:
        frame = pd.DataFrame(arrays)
    frame = frame.set_axis(index) if series and len(index) == stars else frame
    return _with_notes(frame, {name: _astropy_notes(values) for name, values in given.items()})


def frame_of(columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    """Of arrays that need no inference and no copy, in a fifth of the time that pandas' constructor takes."""
    cells = (x[None] if isinstance(x, np.ndarray) else x for x in columns.values())
    blocks = list(zip(cells, np.arange(len(columns))[:, None], strict=True))
    return create_dataframe_from_blocks(blocks, index, _labels(tuple(columns)).view())


_labels = lru_cache(maxsize=32)(pd.Index)


def kept_names(inputs: Iterable[Any], results: Collection[str]) -> list[Any]:
    """The input's column names, with `_input` added to those that a result takes."""
    names = list(inputs)
    for position, name in enumerate(names):
        if name in results:
            while name in results or name in names:
                name += "_input"
            names[position] = name
    return names


def join_results(frame: pd.DataFrame, results: pd.DataFrame, unit_of: Callable[[str], str]) -> pd.DataFrame:
    """The input's columns and index, then the results."""
    inputs, outputs = frame.columns.tolist(), results.columns.tolist()
    names = kept_names(inputs, outputs)
    left = frame if names == inputs else frame.set_axis(names, axis=1)
    joined = pd.concat(
        [left, results if results.index is frame.index else results.set_axis(frame.index)], axis=1
    )
    kept = {new: notes_in(frame, old) for old, new in zip(inputs, names, strict=True)}
    return _with_notes(joined, kept | {name: {"unit": unit_of(name)} for name in outputs})


def notes_in(frame: pd.DataFrame, name: Any) -> dict[str, str]:
    return {key: frame.attrs.get(f"{key}s", {}).get(name, "") for key in NOTES}


def _with_notes(frame: pd.DataFrame, notes: Mapping[Any, Mapping[str, str]]) -> pd.DataFrame:
    found = {f"{key}s": {name: own[key] for name, own in notes.items() if own.get(key)} for key in NOTES}
    frame.attrs.update((key, texts) for key, texts in found.items() if texts)
    return frame


def _table(columns: Iterable[tuple[Any, pa.Array, dict[str, Any]]]) -> pa.Table:
    found = list(columns)
    fields = [unit_field(str(name), a.type, nullable=a.null_count > 0, **notes) for name, a, notes in found]
    return pa.table([array for _, array, _ in found], schema=pa.schema(fields))


def _arrow_array(cells: pd.Series) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # cells of mixed types
        return pa.array(cells.astype("str"))


def _astropy_notes(column: Any) -> dict[str, str]:
    if not (isinstance(column, np.ndarray) and hasattr(column, "info")):
        return {}
    notes = column.info.unit, column.info.description, (column.info.meta or {}).get("ucd")
    return {key: str(text) for key, text in zip(NOTES, notes, strict=True) if text is not None}


def _quantity_if_any(values: Any) -> Any:
    if isinstance(values, list | tuple) and values and all(hasattr(value, "unit") for value in values):
        return type(values[0])(values)
    return values


def _cells(name: str, values: Any) -> Any:
    if isinstance(values, pd.Series):
        return values.array
    if hasattr(values, "mask") and np.ndim(values) <= 1:
        return to_frame(pa.table({name: masked_to_arrow(values)}))[name].array
    array = np.atleast_1d(np.asarray(values))
    if array.ndim > 1:
        raise StelnetError(f"'{name}' has the shape {array.shape}. Give one value, or one for each star.")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
