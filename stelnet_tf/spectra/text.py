"""Spectra as columns of text, or in a table.

Plain text has its own reader because, unlike a star table, it is all numbers and may have no names.
"""

import io
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from stelnet_tf.errors import StelnetError
from stelnet_tf.spectra.conventions import Found, choose_columns, from_columns, no_columns
from stelnet_tf.spectra.spectrum import UnusableSpectrumError
from stelnet_tf.tables.cells import EMPTY, NUMBER, numbers
from stelnet_tf.tables.layout import SEPARATORS, is_comment, split
from stelnet_tf.tables.units import units_of

HEADER_CHARACTERS = 2**16
KEYWORD_LINE = re.compile(r"#\s*(\w+)\s*[=:]\s*'?([^']*?)\s*(?:'| /|$)")
NAME_WITH_UNIT = re.compile(r"""[^\s(\["]+(?:\s*(?:\([^)]*\)|\[[^\]]*\]))?""")


def from_frame(frame: pd.DataFrame) -> Found:
    names = list(map(str, frame.columns))
    if not (places := choose_columns(names)):
        raise no_columns(names)
    columns = [frame.iloc[:, place] for place in places]
    units = [units_of(frame).get(column.name, "") for column in columns]
    return from_columns([names[place] for place in places], list(map(_numbers, columns)), units, {})


def read_text(text: str) -> Found:
    """Named columns or, in a file with no names, wavelength first and flux second."""
    lines = io.StringIO(text[:HEADER_CHARACTERS], newline="").readlines()
    keywords = {
        found[1].upper(): found[2]
        for line in lines
        if is_comment(line) and (found := KEYWORD_LINE.match(line))
    }
    separator, names, first = _layout(lines)
    places = choose_columns(names) or (0, 1)
    rows = (
        (n, cells) for n, line in _filled(lines, first) if len(cells := split(line, separator)) > max(places)
    )
    first, cells = next(rows, (0, []))
    units = ["", ""]
    if cells and not any(_is_number(cells[p]) for p in places) and cells[places[0]].lower() not in EMPTY:
        units = [cells[place].strip("()[]-") for place in places]
        first, cells = next(rows, (0, []))
    if not cells:
        raise UnusableSpectrumError("empty", "It has no samples.")
    if any(cells[len(names) :]):
        raise StelnetError(
            f"Line {first + 1} has more cells than the header. Use decimal points, and name each column."
        )
    sample = "".join(line for line in lines[first : first + 50] if not is_comment(line))
    frame = pd.read_csv(
        io.StringIO(text[len("".join(lines[:first])) :], newline=None),
        sep=r"\s+" if separator == " " else separator,
        decimal="," if separator != "," and re.search(r"\d,\d", sample) and "." not in sample else ".",
        header=None,
        usecols=list(places),
        comment="#",
        skipinitialspace=True,
        low_memory=False,
    )
    chosen = [names[place] for place in places]
    values = [_numbers(frame[place].rename(name)) for place, name in zip(places, chosen, strict=True)]
    return from_columns(chosen, values, units, keywords)


def _layout(lines: list[str]) -> tuple[str, list[str], int]:
    """The separator, the names, and the first line below them."""
    named, heading = None, ""
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            if separator not in line.replace("\t", " \t"):
                continue
            bare = line.lstrip(" ").removeprefix("#")
            cells = NAME_WITH_UNIT.findall(bare) if separator == " " else split(bare, separator)
            if not is_comment(line) and len(cells) > 1 and _is_number(cells[0]) and _is_number(cells[1]):
                return named or _unnamed(lines, number, heading)
            if choose_columns(cells) and (separator != " " or len(cells) < 12):
                named = separator, cells, number + 1
                break
        if _has_cells(line):
            heading = line
    if named or not heading:
        return named or (" ", [], 0)
    raise no_columns(next(line for _, line in _filled(lines, 0)).split())


def _unnamed(lines: list[str], first: int, heading: str) -> tuple[str, list[str], int]:
    # Commas come last: beside any other separator they are decimal marks.
    for separator in (";", "|", "\t", " ", ","):
        cells = split(lines[first], separator)
        if len(cells) > 1 and _is_number(cells[0]) and _is_number(cells[1]):
            break
    if len(names := split(heading, separator)) == len(cells) and not any(map(_is_number, names)):
        raise no_columns(names)
    return separator, ["wavelength", "flux", *[""] * (len(cells) - 2)], first


def _filled(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines[first:], first) if _has_cells(line))


def _has_cells(line: str) -> bool:
    return bool(line.strip(' \t\r\n,;|"-=')) and not is_comment(line)


def _is_number(cell: str) -> bool:
    return bool(re.match(NUMBER, cell.replace(",", "."))) or cell.lower() == "nan"


def _numbers(cells: pd.Series) -> np.ndarray:
    """A stray cell of text, such as a footer, is a missing sample."""
    values = numbers(cells)
    if cells.dtype.kind != "f" and np.isinf(values).sum() > max(2, len(values) / 100):
        cell = str(cells.iloc[np.argmax(np.isinf(values))])[:40]
        raise StelnetError(f"'{cells.name}' holds text such as '{cell}'. Write plain numbers.")
    return values
