"""The one way in for star tables. A file's content, not its name, tells its format."""

import codecs
import csv
import io
import json
import os
import re
import tempfile
import warnings
import zipfile
from collections.abc import Container, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stelnet_tf.errors import StelnetError
from stelnet_tf.tables import frames
from stelnet_tf.tables.cells import exact_schema, with_types
from stelnet_tf.tables.delimited import DelimitedText
from stelnet_tf.tables.files import EXPANDS, ZIP, InputFile, input_file, wanted_table
from stelnet_tf.tables.frames import NOTES, from_astropy, notes_of, to_frame, unit_field, yaml_notes

MAX_UNSTREAMED_BYTES = 2**31
CHUNK_ROWS, CHUNK_CELLS = 2**18, 2**22
# Formats that astropy reads whole, by what their first lines hold.
ASTROPY_FORMATS = {
    "votable": r"\A\s*<(?s:.*)VOTABLE",
    "ecsv": r"\A# %ECSV",
    "cds": r"(?im)^Byte-by-byte Description",
    "ipac": r"(?im)^\|.*\|\s*\n(\|[- ]*([cildfr]|char|int|long|double|integer|date|float|real)\b[- ]*){2}",
}


def read_table(source: Any, known: Container[str] = ()) -> pd.DataFrame:
    """A path, "-", a DataFrame, an astropy Table or a mapping of columns. Units go to `attrs["units"]`.

    The `known` headings help to find the header of a text file among its titles and comments.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | os.PathLike):
        with about(source), input_file(source) as file:
            return to_frame(pa.concat_tables(read_chunks(file, known)))
    if hasattr(source, "colnames"):
        return to_frame(from_astropy(source.table[[source.index]] if hasattr(source, "table") else source))
    if getattr(getattr(source, "dtype", None), "names", None):  # such as the data of a FITS extension
        from astropy.table import Table

        return read_table(Table(source))
    if isinstance(source, pa.Table):
        return to_frame(source)
    if isinstance(source, Mapping | pd.Series):
        return frames.from_mapping(dict(source))
    raise StelnetError(f"A {type(source).__name__} is no table. Pass a DataFrame, a Table or a path.")


@contextmanager
def about(source: str | os.PathLike[str] | None) -> Iterator[None]:
    """Put a file's name before the problems found in it."""
    try:
        yield
    except StelnetError as error:
        if source is None:
            raise
        raise StelnetError(f"{'standard input' if source == '-' else os.fspath(source)}: {error}") from None


def read_chunks(file: InputFile, known: Container[str] = (), *, typed: bool = True) -> Generator[pa.Table]:
    """One or more tables of one schema. Unless `typed`, the cells of a CSV stay text, which saves a pass."""
    try:
        yield from _chunks(file, known, typed)
    except StelnetError:
        raise
    except Exception as error:  # astropy and openpyxl raise almost any kind on a damaged file
        cause = " ".join(str(error).split())[:200]
        remedy = "Save it as CSV in UTF-8" if isinstance(error, UnicodeError) else "Download or save it again"
        raise StelnetError(f"The file cannot be read ({cause}). {remedy}.") from None


def _chunks(file: InputFile, known: Container[str], typed: bool) -> Iterator[pa.Table]:
    head = file.head()
    if head.startswith(b"PAR1"):
        yield from _parquet_chunks(file)
    elif head.startswith(b"SIMPLE  ="):
        from stelnet_tf.tables.fits import read_fits

        yield from map(_masks_applied, read_fits(file, known))
    elif head.startswith(ZIP):
        with tempfile.TemporaryDirectory(prefix="stelnet-") as folder:
            _save_sheet(file, known, sheet := Path(folder, "sheet.csv"))
            yield from _chunks(replace(file, path=sheet), known, typed)
    elif (table := _read_with_astropy(file, head, known)) is not None:
        for start in range(0, max(1, len(table)), CHUNK_ROWS):
            file.progress = min(1, (start + CHUNK_ROWS) / max(1, len(table)))
            yield table.slice(start, CHUNK_ROWS)
    else:
        text = DelimitedText(file, known)
        schema = exact_schema(text.chunks(quiet=True)) if typed else text.schema
        yield from (with_types(chunk, schema) for chunk in text.chunks())


def _save_sheet(file: InputFile, known: Container[str], target: Path) -> None:
    """A sheet has the titles, rows of units and typing slips of any CSV, so it is read as one."""
    from openpyxl import load_workbook

    with file.open() as stream, warnings.catch_warnings(action="ignore"), open(target, "wb") as sink:
        if (room := file.most_bytes - sum(part.file_size for part in zipfile.ZipFile(stream).infolist())) < 0:
            raise StelnetError(EXPANDS)
        sheets = load_workbook(stream, read_only=True, data_only=True).worksheets
        tops = [(s.title, [c for row in s.iter_rows(1, 20, 1, 500, True) for c in row if c]) for s in sheets]
        sheet, writer = sheets[wanted_table(tops, known)], csv.writer(codecs.getwriter("utf-8")(sink))
        sheet.reset_dimensions()  # as stored, they may be wrong
        for row in filter(None, sheet.rows):
            shares = [type(cell.value) is float and "%" in cell.number_format for cell in row]
            shown = [f"{c.value:.2%}" if share else c.value for c, share in zip(row, shares, strict=True)]
            writer.writerow(shown)
            if sink.tell() > room:
                raise StelnetError(EXPANDS)


def _read_with_astropy(file: InputFile, head: bytes, known: Container[str]) -> pa.Table | None:
    """The table, if the file is of a format that astropy reads whole."""
    start, name = head.decode(file.encoding, "replace"), file.path.name.removesuffix(".gz")
    kind = next((kind for kind, pattern in ASTROPY_FORMATS.items() if re.search(pattern, start)), None)
    readme = file.path.with_name("ReadMe")
    listed = name.endswith(".dat") and readme.is_file() and name in readme.read_text("latin-1").split()
    if not (kind or listed) or (kind == "ecsv" and ".csv" in file.path.suffixes):
        return None
    from astropy.io import ascii, votable

    with file.open() as stream, warnings.catch_warnings(action="ignore"):
        if len(content := stream.read(most := min(file.most_bytes, MAX_UNSTREAMED_BYTES))) == most:
            raise StelnetError(f"This format is read whole, here up to {most >> 20} MiB. Use CSV or Parquet.")
        if kind == "votable":
            tables = list(votable.parse(io.BytesIO(content)).iter_tables())
            place = wanted_table([(t.name, [field.name for field in t.fields]) for t in tables], known)
            return from_astropy(tables[place].to_table(use_names_over_ids=True))
        lines = re.findall(r"[^\r\n]+", content.decode(file.encoding))
        if not kind:
            reader = ascii.get_reader(ascii.Cds, readme=str(readme))
            reader.data.table_name = name
            return from_astropy(reader.read(lines))
        options = {"fill_values": [("", "0"), ("null", "0")]} if kind == "ecsv" else {}  # Gaia's null
        return from_astropy(ascii.read(lines, format=kind, guess=False, **options))


def _parquet_chunks(file: InputFile) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with file.open() as stream:
        parquet = pq.ParquetFile(stream, buffer_size=2**18, pre_buffer=False)
        schema, done = _with_stored_notes(parquet.schema_arrow, parquet.metadata.metadata or {}), 0
        index = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        # pandas stores an index of evenly spaced numbers as its start and step alone.
        steps = index.pop() if index and isinstance(index[0], dict) else {}
        if steps.get("stop") and (steps["name"], steps["start"], steps["step"]) != (None, 0, 1):
            index = [steps["name"] if steps["name"] not in (None, *schema.names) else "__index_level_0__"]
            schema = schema.append(pa.field(index[0], pa.int64(), nullable=False))
        schema = schema.with_metadata({"index": json.dumps(index)})
        size = max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(1, len(schema))))
        for batch in parquet.iter_batches(size, use_threads=False):
            rows, done = np.arange(done, done + len(batch)), done + len(batch)
            counted = [steps["start"] + steps["step"] * rows] if steps and index else []
            file.progress = done / parquet.metadata.num_rows
            yield _masks_applied(pa.table(batch.columns + counted, schema=schema))
        if not done:
            yield _masks_applied(schema.empty_table())


def _with_stored_notes(schema: pa.Schema, stored: Mapping[bytes, bytes]) -> pa.Schema:
    """pandas, astropy and VOParquet each keep units in their own part of a Parquet file's metadata."""
    pandas = schema.pandas_metadata or {}
    notes = {name: {"unit": unit} for name, unit in pandas.get("attributes", {}).get("units", {}).items()}
    if text := stored.get(b"table_meta_yaml"):
        notes = yaml_notes(text.decode().splitlines())
    if text := stored.get(b"IVOA.VOTable-Parquet.content"):
        for name, f in zip(schema.names, ElementTree.fromstring(text).iterfind(".//{*}FIELD"), strict=False):
            notes[name] = {key: f.get(key) or f.findtext("{*}" + key.upper()) for key in NOTES}
    full = {c["name"] for c in pandas.get("columns", []) if re.match(r"u?int\d+$", c["numpy_type"])}
    fields = ((f, notes.get(f.name, {}) | notes_of(f)) for f in schema)
    return pa.schema(unit_field(f.name, f.type, nullable=f.name not in full, **own) for f, own in fields)


def _masks_applied(table: pa.Table) -> pa.Table:
    """astropy writes a masked column as two."""
    for mask in table.schema:
        name = mask.name.removesuffix(".mask")
        if name != mask.name and mask.type == pa.bool_() and name in table.column_names:
            cells = pc.if_else(table[mask.name], None, table[name])
            position = table.column_names.index(name)
            table = table.set_column(position, table.field(name).with_nullable(True), cells)
            table = table.drop_columns(mask.name)
    return table
