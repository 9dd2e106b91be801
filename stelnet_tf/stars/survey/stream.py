"""Prediction chunk by chunk. Reading, computing and writing overlap, and memory stays flat."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stelnet_tf.stars.catalogue import Measurements, match_columns
from stelnet_tf.stars.catalogue.forms import STARS, header_of
from stelnet_tf.stars.given import stars_from_keywords
from stelnet_tf.stars.inputs import unusable, uses
from stelnet_tf.stars.posterior.youth import NOTE, Youth
from stelnet_tf.stars.quantities import USUAL_QUANTILES, chosen_quantities, unit_of
from stelnet_tf.tables import about
from stelnet_tf.tables.files import input_file
from stelnet_tf.tables.frames import kept_names, to_arrow, to_frame, unit_field
from stelnet_tf.tables.reading import read_chunks

T = TypeVar("T")
# In any but a table's first chunk, fewer odd values than this are bad rows and not a misnamed column.
ENOUGH_TO_JUDGE = 200
RESULT_CELLS = 2**21  # in one chunk, which keeps the memory flat however many are asked of each star
EXACT_ROWS = 32  # exact fits are slow, and Ctrl-C waits for the chunk in hand


@dataclass(frozen=True)
class Request:
    """What the user asked for, beside the table and the model."""

    columns: Mapping[str, str] | None = None
    prior: Any = None
    kde: bool = False
    quantities: str | tuple[str, ...] | None = None
    quantiles: tuple[float, ...] | None = None
    exact: bool = False

    @property
    def levels(self) -> tuple[float, ...]:
        return self.quantiles or USUAL_QUANTILES

    @property
    def rows_at_once(self) -> int:
        columns = len(chosen_quantities(self.quantities)) * (len(self.levels) + 3 * self.kde)
        return EXACT_ROWS if self.exact else RESULT_CELLS // max(columns, 8)

    def answer(self, model: Any, stars: Measurements) -> tuple[pd.DataFrame, Youth]:
        return self.summarise(model.posterior(stars, prior=self.prior, exact=self.exact))

    def summarise(self, posterior: Any) -> tuple[pd.DataFrame, Youth]:
        results = posterior.results(self.kde, quantities=self.quantities, quantiles=self.quantiles)
        return results, posterior.youth(results)


@dataclass
class Tally:
    rows: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    uses: Counter[str] = field(default_factory=Counter)  # the rows in which each input counted
    youth: Youth = field(default_factory=Youth)
    unusable: list[str] = field(default_factory=list)  # the inputs that this kind of model cannot take

    def count(self, flags: pa.Array) -> None:
        self.rows += len(flags)
        for found in pc.value_counts(flags).to_pylist():
            self.flags.update(dict.fromkeys(filter(None, found["values"].split(";")), found["counts"]))

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.flags += other.flags
        self.uses.update(other.uses)
        self.youth += other.youth
        self.unusable += [name for name in other.unusable if name not in self.unusable]

    def describe(self) -> str:
        flags = ", ".join(f"{flag} {count:,}" for flag, count in self.flags.most_common())
        used = ", ".join(
            name + f" ({count:,} rows)" * (count < self.rows) for name, count in self.uses.items() if count
        )
        unused = ", ".join(name for name, count in self.uses.items() if not count)
        lines = [
            f"Used: {used}." * bool(used) + f" Not used: {unused}." * bool(unused),
            f"Rows: {self.rows:,}. Flags: {flags or 'none'}.",
            NOTE * self.youth.decisive,
        ]
        return "\n".join(line.strip() for line in lines if line)


class StarStream:
    """A table's chunks on their way through a model. The first is read and checked at once, with no model."""

    def __init__(
        self, chunks: Iterator[pa.Table], request: Request, source: Any = None, at_least: int = 1
    ) -> None:
        with about(source):
            first = next(chunks)
            frame = to_frame(first)
            frame.attrs["typed"] = source is None
            self.plan = match_columns(frame, request.columns, at_least=at_least)
        self.header = header_of(frame, request.columns)
        self.renamed: Mapping[Any, str] = {}
        self.request, self.inputs, self.tally = request, first.num_columns, Tally()
        self.progress: Callable[[], float] = lambda: 1.0
        self._source, self._chunks = source, itertools.chain([first], chunks)

    @classmethod
    def of_keywords(cls, keywords: Mapping[str, Any], request: Request, **labels: str) -> Self:
        return cls(iter([to_arrow(stars_from_keywords(keywords).assign(**labels))]), request)

    @classmethod
    @contextmanager
    def of_file(
        cls, source: Any, request: Request, *, typed: bool = True, at_least: int = 1
    ) -> Iterator[Self]:
        with ExitStack() as stack:
            with about(source):
                file = stack.enter_context(input_file(source))
            stream = cls(
                stack.enter_context(closing(read_chunks(file, STARS, typed=typed))), request, source, at_least
            )
            if not typed:  # the output has no place for units but its headings
                stream.renamed = stream.header.lasting_names(stream.plan.names)
            stream.progress = lambda: file.progress
            yield stream

    def whole(self, limit: int) -> pd.DataFrame | None:
        """All the rows at once, or None if there are over `limit`. They can still be predicted afterwards."""
        held, rows = [], 0
        with about(self._source):
            for chunk in self._chunks:
                held.append(chunk)
                if (rows := rows + len(chunk)) > limit:
                    break
        self._chunks = itertools.chain(iter(held), self._chunks)
        return to_frame(pa.concat_tables(held)) if rows <= limit else None

    def predicted(self, model: Any, fitted: Any = None) -> Generator[pa.Table]:
        """Each chunk with the results added. The input's own columns never leave Arrow.

        `fitted` is the posterior of the `whole`, if there is one already.
        """
        return _one_ahead(self._with_results(model, fitted))

    def _measured(self) -> Generator[tuple[pa.Table, Measurements]]:
        with about(self._source):
            for chunk in self._chunks:
                frame = chunk.select(self.plan.names).to_pandas(split_blocks=True, use_threads=False)
                self.plan.check(frame, ENOUGH_TO_JUDGE)
                stars = self.plan.measure(frame)
                step = self.request.rows_at_once
                for start in range(0, max(1, len(chunk)), step):
                    yield chunk.slice(start, step), stars[start : start + step]

    def _posteriors(self, model: Any, fitted: Any) -> Generator[tuple[pa.Table, Measurements, Any]]:
        """A stage of its own, since it mostly holds the GIL, which the summaries mostly release."""
        request, done = self.request, 0
        with closing(_one_ahead(self._measured())) as measured:
            for chunk, stars in measured:
                if fitted is None:
                    yield chunk, stars, model.posterior(stars, prior=request.prior, exact=request.exact)
                else:
                    yield chunk, stars, fitted[done : done + len(chunk)]
                done += len(chunk)

    def _with_results(self, model: Any, fitted: Any) -> Generator[pa.Table]:
        with closing(_one_ahead(self._posteriors(model, fitted))) as posteriors:
            for chunk, stars, posterior in posteriors:
                results, youth = self.request.summarise(posterior)
                config = model.config
                self.tally.add(Tally(uses=uses(stars, config), youth=youth, unusable=unusable(stars, config)))
                names = kept_names((self.renamed.get(n, n) for n in chunk.column_names), results.columns)
                fields = [old.with_name(name) for old, name in zip(chunk.schema, names, strict=True)]
                arrays = chunk.columns
                for name, cells in results.items():
                    arrays.append(pa.array(cells, None if cells.dtype.kind == "f" else pa.string()))
                    fields.append(unit_field(name, arrays[-1].type, unit_of(name)))
                table = pa.table(arrays, schema=pa.schema(fields, chunk.schema.metadata))
                self.tally.count(table["flag"])
                yield table


def _one_ahead(items: Generator[T]) -> Generator[T]:
    """The same items, each made in another thread while the one before is in use."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        pending = thread.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = thread.submit(next, items, None)
            yield item
