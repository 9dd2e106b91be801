"""CSV and its kin, in chunks. Every cell stays text, so that nothing is rounded or respelt."""

import csv
import io
import itertools
import logging
from collections.abc import Container, Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from stelnet_tf.errors import StelnetError
from stelnet_tf.tables.cells import all_bytes
from stelnet_tf.tables.files import HEAD_BYTES, InputFile
from stelnet_tf.tables.frames import unit_field, yaml_notes
from stelnet_tf.tables.layout import RULE, Layout, is_comment

log = logging.getLogger("stelnet_tf")
BLOCK_BYTES, BLOCK_CELLS = 2**24, 2**19
POINTED = r"^[1-9]\d{0,2}\.\d{3}$"
DECIMAL_COMMA = "^([-+\u2212]?[0-9]*),([0-9]+(?:[eE][-+]?[0-9]+)?)$"


class DelimitedText:
    def __init__(self, file: InputFile, known: Container[str]) -> None:
        with file.text() as stream:
            text = stream.read(HEAD_BYTES)
        if "\0" in text:
            raise StelnetError("This is not text or a known table format. Save it as CSV or xlsx.")
        self.file, self.known, self.large = file, known, len(text) == HEAD_BYTES
        lines = io.StringIO(text, newline="").readlines()
        lines = lines[:-1] if self.large and len(lines) > 1 else lines
        self.layout = Layout(lines, known, file.find_header(lines) if file.find_header else None)
        notes, self._header = self.layout.notes, lines[: self.layout.first_line]
        if text.startswith("# %ECSV"):  # Gaia's bulk files are ECSV under the name .csv.gz
            notes = yaml_notes([line[2:].rstrip() for line in self._header[1:-1]])
        self.schema = pa.schema(unit_field(n, pa.string(), **notes.get(n, {})) for n in self.layout.notes)

    def chunks(self, *, quiet: bool = False) -> Iterator[pa.Table]:
        """At least one table. Rows of empty cells are left out, unless position alone identifies a star."""
        measured = [name in self.known or bool(self.file.find_header) for name in self.schema.names]
        empty, chunk = 0, None
        for block in self._blocks():
            columns = list(map(self._tidied, self.schema.names, block.columns, measured))
            chunk = pa.table(columns, schema=self.schema)
            if not all(measured) and all(column.null_count for column in columns):
                chunk = chunk.filter(reduce(pc.or_, map(pc.is_valid, columns)))
                empty += len(block) - len(chunk)
            self.file.note_progress()
            yield chunk
        if chunk is None:
            yield self.schema.empty_table()
        if empty and not quiet:
            log.info("Skipped %d row(s) with every cell empty.", empty)

    def _blocks(self) -> Iterator[pa.Table]:
        """Arrow is fast but takes only rows of the full width, so the csv module goes on where it stops."""
        fixed_widths = self.layout.separator == " " and self.layout.starts
        done, regular = 0, not fixed_widths and self.file.encoding == "utf-8-sig"
        if regular and (self.large or self.file.find_header):
            try:
                for block in self._regular_blocks():
                    done += len(block)
                    yield block
                return
            except pa.ArrowInvalid:
                pass
        rows = itertools.islice(self._rows(), done, None)
        while batch := list(itertools.islice(rows, max(1, BLOCK_CELLS // len(self.schema)))):
            yield pa.table([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)], self.schema)

    def _regular_blocks(self) -> Iterator[pa.Table]:
        from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

        options = (
            ReadOptions(column_names=self.schema.names, use_threads=False, block_size=4 * BLOCK_BYTES),
            ParseOptions(delimiter=self.layout.separator, newlines_in_values=True),
            ConvertOptions(column_types=self.schema, strings_can_be_null=True, null_values=[""]),
        )
        with self.file.open() as stream:
            stream.seek(len("".join(self._header).encode()) + 3 * (stream.read(3) == "\ufeff".encode()))
            # Arrow's own streaming reader runs far ahead of its consumer, and memory grows with it.
            while block := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
                if block.count(b'"') % 2 or not (block.endswith(b"\n") or len(block) < BLOCK_BYTES):
                    raise pa.ArrowInvalid("the block may end inside a cell")
                if self.file.find_header and b"#" in block:
                    raise pa.ArrowInvalid("Arrow knows no comments")
                block = _singly_spaced(block) if self.layout.separator == " " else block
                yield read_csv(pa.BufferReader(block), *options)

    def _rows(self) -> Iterator[list[str]]:
        separator, width, line, ruled = self.layout.separator, len(self.schema), self.layout.first_line, 0
        with self.file.text() as stream:
            lines: Iterator[str] = itertools.islice(stream, line, None)
            if self.file.find_header:  # among plain numbers, a comment may start anywhere
                lines = (text.partition("#")[0] for text in lines)
            lines = map(self._respaced, lines) if separator == " " or self.layout.starts else lines
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    if cells and cells[0].startswith("-") and RULE.fullmatch(" ".join(cells)):
                        ruled = 0 if self.file.find_header else line + 1
                    elif len(cells) == width and not ruled:
                        yield cells
                    elif separator.join(cells).strip(" ") and not is_comment(cells[0]):
                        yield self._fitted(cells, line + 1, ruled)
                    line = self.layout.first_line + reader.line_num
            except csv.Error as error:
                raise StelnetError(f"Line {line + 1} has a stray or unclosed quote ({error}).") from None

    def _respaced(self, line: str) -> str:
        """A line of fixed widths as quoted cells, or one of blanks with plain spaces."""
        separator, starts = self.layout.separator, self.layout.starts
        if is_comment(line) or not line.strip():
            return ""
        if starts and (separator == " " or line.count(separator) >= len(starts)):
            cells = (line[a:b].strip().strip(separator) for a, b in itertools.pairwise([*starts, None]))
            return separator.join('"{}"'.format(cell.replace('"', '""')) for cell in cells)
        return line.strip().replace("\t", " ") if separator == " " else line

    def _fitted(self, cells: list[str], line: int, ruled: int) -> list[str]:
        """Spreadsheets drop and add empty cells at the end of a row."""
        width = len(self.schema)
        if self.file.find_header and (len(cells) < width or not cells[0][:1].isdigit()):
            return (cells + [""] * width)[:width]  # a footer, or a sample with no error
        if ruled:
            raise StelnetError(f"A second table starts near line {ruled}. Save each in its own file.")
        if self.layout.separator == " " or "".join(cells[width:]).strip():
            raise StelnetError(
                f"Line {line} has {len(cells)} cells and the header has {width}. Quote any cell that holds "
                "the separator, such as a decimal comma, and give every column a name and every row a cell."
            )
        return (cells + [""] * width)[:width]

    def _tidied(self, name: str, cells: pa.ChunkedArray, measured: bool) -> pa.ChunkedArray:
        content, mark = all_bytes(cells), self.layout.decimal
        between = f"[ \u00a0\u202f'\u2019{self.layout.grouping * (not self.file.find_header)}]"  # thousands
        if odd := not content.isascii() or any(sign in content for sign in b" \t\r\n,'"):
            cells = pc.utf8_trim_whitespace(cells)
        if b"'" in content:  # this keeps a spreadsheet from running the cell, and is no part of it
            cells = pc.replace_substring_regex(cells, "^'([-+=@])", r"\1")
        if measured and (odd or mark == ","):
            pattern = rf"^[1-9]\d{{0,2}}({between}\d{{3}})+([{mark or '.'}]\d+)?$"
            if pc.any(grouped := pc.match_substring_regex(cells, pattern)).as_py():
                cells = pc.if_else(grouped, pc.replace_substring_regex(cells, between, ""), cells)
        if measured and mark == "," and pc.any(pc.match_substring_regex(cells, POINTED)).as_py():
            raise StelnetError(
                f"'{name}' holds numbers such as 1.234 in a file with decimal commas, so the point may "
                "separate thousands. Save the table without thousands separators."
            )
        if mark == ",":
            cells = pc.replace_substring_regex(cells, DECIMAL_COMMA, r"\1.\2")
        empty = pc.equal(cells, "")
        return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells


def _singly_spaced(block: bytes) -> bytes:
    """Lines of cells between runs of blanks, with one space between cells and none at the ends."""
    if any(sign in block for sign in (b'"', b"#", b"--", b"==", b"`")):
        raise pa.ArrowInvalid("the block may hold quotes, comments or rules")
    block = block.replace(b"\t", b" ").replace(b"\r", b"\n")
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
