"""Masses, ages and radii for a table of stars or for one star; Teff and [M/H] for spectra."""

import argparse
import logging
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stelnet_tf.cli import spectra
from stelnet_tf.cli.options import add_column_option, add_model_option, check_outputs, columns_from, is_latex
from stelnet_tf.cli.priors import add_prior_arguments, prior_from
from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.observables import KEYWORDS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from stelnet_tf.stars.catalogue import ColumnPlan
    from stelnet_tf.stars.model import StellarModel
    from stelnet_tf.stars.posterior.stars import Posterior
    from stelnet_tf.stars.survey.stream import Request, StarStream, Tally
    from stelnet_tf.zoo.format.folder import SavedModel

log = logging.getLogger("stelnet_tf")
MAX_PLOTTED_ROWS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a table, - for standard input, a Parquet folder, or spectra"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="in the format of its extension, or .tex for a paper (default: print; CSV when piped)",
    )
    add_model_option(parser)
    add_column_option(parser)
    parser.add_argument(
        "--quantities",
        metavar="NAMES",
        help="all, or some of age_gyr,mass (the default),current_mass,radius,teff,log_l,logg,feh,density_gcc,"
        "distance_pc,av",
    )
    parser.add_argument(
        "--quantiles", metavar="LEVELS", help="such as 0.05,0.5,0.95 (default: 0.16,0.5,0.84)"
    )
    parser.add_argument(
        "--exact", action="store_true", help="fit on the model's tracks with no network; far slower"
    )
    parser.add_argument("--kde", action="store_true", help="add the modes, and 68%% intervals around them")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also draw the posterior (.png, .pdf, .svg)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="the Dask scheduler for a Parquet folder")
    star = parser.add_argument_group("one star, in place of a table")
    for key, meaning in KEYWORDS.items():
        star.add_argument(f"--{key.replace('_', '-')}", type=float, metavar="X", help=meaning)
        star.add_argument(
            f"--{key.replace('_', '-')}-err", type=float, metavar="X", help="its one-sigma error"
        )
    star.add_argument("--stage", help="pre, post, rgb or clump (RC)")
    star.add_argument("--single", action="store_const", const=True, help="no companion adds light")
    add_prior_arguments(parser)
    spectra.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from stelnet_tf.stars.quantities import chosen_quantiles, chosen_quantities
    from stelnet_tf.stars.survey.stream import Request
    from stelnet_tf.zoo import resolve

    args.output = None if args.output == Path("-") else args.output
    chosen_quantities(args.quantities)
    quantiles = None if args.quantiles is None else chosen_quantiles(args.quantiles)
    request = Request(columns_from(args), prior_from(args), args.kde, args.quantities, quantiles, args.exact)
    saved = resolve(args.model)
    args.origin = {}
    if saved.config.network.kind == "spectrum" and _one_star(args):
        _check_outputs(args)
        saved, args.origin = spectra.hand_on(saved, args)
    if saved.config.network.kind == "spectrum":
        _predict_spectra(args, request, saved)
        return 0
    if args.wavelength_unit or args.medium or args.resolving_power or args.star_model:
        raise StelnetError(f"{saved.config.name} takes no spectra. Choose a model for them with --model.")
    if _one_star(args) and args.files:
        raise StelnetError("Give either a file or one star's values, not both. Put errors in the table.")
    if len(args.files) > 1:
        raise StelnetError(
            f"{len(args.files)} files were given. Give one table or Parquet folder; spectra need --model."
        )
    if args.files and Path(args.files[0]).is_dir():
        _predict_folder(args, request, saved)
    else:
        _check_outputs(args)
        _predict_table(args, request, saved)
    return 0


def _one_star(args: argparse.Namespace) -> dict[str, float]:
    keys = (*(name + end for name in KEYWORDS for end in ("", "_err")), "stage", "single")
    return {key: getattr(args, key) for key in keys if getattr(args, key) is not None}


def _check_outputs(args: argparse.Namespace) -> None:
    if args.scheduler:
        raise StelnetError("--scheduler works on a folder of Parquet files. Name one, or drop the option.")
    sources = args.files or ["-"]
    if is_latex(args.output):  # it is no format of data, and is checked as a figure is
        check_outputs(sources, None, args.output)
    check_outputs(sources, None if is_latex(args.output) else args.output, args.plot)


def _build(saved: "SavedModel") -> Any:
    """This can take seconds, so it comes after every check."""
    from stelnet_tf.api import from_saved

    return from_saved(saved)


def _predict_spectra(args: argparse.Namespace, request: "Request", saved: "SavedModel") -> None:
    from stelnet_tf.cli.output import deliver
    from stelnet_tf.stars.survey.stream import Tally
    from stelnet_tf.tables.frames import to_arrow

    if (
        request.columns
        or request.prior
        or args.star_model
        or request.quantities
        or request.quantiles
        or request.exact
    ):
        raise StelnetError("Options for masses and ages need more than a spectrum. Add one such as --lum.")
    if is_latex(args.output):
        raise StelnetError("A LaTeX table gives masses and ages. Save the results of spectra as CSV or FITS.")
    _check_outputs(args)
    results, tally = to_arrow(spectra.predict(_build(saved), args)), Tally()
    deliver([results], args.output, {"model": saved.config.label}, inputs=1)
    tally.count(results["flag"])
    log.info("Model: %s.\n%s", saved.config.label, tally.describe())


def _predict_folder(args: argparse.Namespace, request: "Request", saved: "SavedModel") -> None:
    from stelnet_tf.stars.survey.folders import FolderJob, connect

    if not args.output or is_latex(args.output) or args.plot:
        raise StelnetError("A folder of Parquet files needs -o FOLDER, and cannot be drawn with --plot.")
    job = FolderJob(Path(args.files[0]), args.output, request)
    with connect(args.scheduler) if args.scheduler else nullcontext() as client:
        model = _build(saved)
        _announce(saved, request, job.plan)
        _conclude(saved, job.run(model, client))


def _predict_table(args: argparse.Namespace, request: "Request", saved: "SavedModel") -> None:
    from stelnet_tf.cli.output import deliver, with_progress

    with ExitStack() as stack:
        stream = _opened(args, request, stack)
        lone, printed = _to_report(args, stream, saved), _to_typeset(args, stream)
        plotted = stream.whole(MAX_PLOTTED_ROWS) if args.plot else None
        if args.plot and plotted is None:
            raise StelnetError(f"--plot draws up to {MAX_PLOTTED_ROWS:,} stars. Give it a part of the table.")
        model = _build(saved)
        fitted = None if plotted is None else _plot(model, stream, plotted, request, args.plot)
        _announce(saved, request, None if lone is not None and stream.plan.typed else stream.plan)
        chunks = stack.enter_context(closing(stream.predicted(model, fitted)))
        if lone is not None:
            _report(model, stream, lone, _results(chunks, stream))
        elif printed is not None:
            _typeset(saved, request, printed, _results(chunks, stream), args.output)
        else:
            chunks = stack.enter_context(closing(with_progress(chunks, stream.progress)))
            deliver(chunks, args.output, model.metadata(request.prior, request.exact), stream.inputs)
    _conclude(saved, stream.tally, in_full=lone is None)


def _opened(args: argparse.Namespace, request: "Request", stack: ExitStack) -> "StarStream":
    from stelnet_tf.cli.output import keeps_text
    from stelnet_tf.stars.survey.stream import StarStream

    if star := _one_star(args):
        return StarStream.of_keywords(star, request, **args.origin)
    if not args.files and sys.stdin.isatty():
        raise StelnetError("No stars were given. Name a table, or pass values such as --teff 5772 --lum 1.")
    source, typed = (args.files or ["-"])[0], not keeps_text(args.output)
    return stack.enter_context(StarStream.of_file(source, request, typed=typed))


def _to_report(args: argparse.Namespace, stream: "StarStream", saved: "SavedModel") -> "pd.DataFrame | None":
    """The one row, if a person asks about one star. The stream then gives all that the report needs."""
    from stelnet_tf.cli.report import usual_quantities
    from stelnet_tf.stars.posterior.rounding import is_interval

    request = stream.request
    if args.output or not sys.stdout.isatty() or request.kde or not is_interval(request.levels):
        return None
    if (row := stream.whole(1)) is None or row.empty:
        return None
    if request.quantities is None:
        stream.request = replace(request, quantities=usual_quantities(stream.plan.measure(row), saved.config))
    return row


def _to_typeset(args: argparse.Namespace, stream: "StarStream") -> "pd.DataFrame | None":
    """All the rows, if they go into a LaTeX table."""
    if not is_latex(args.output):
        return None
    from stelnet_tf.stars.posterior.deluxetable import MAX_ROWS, check_table

    if args.kde:
        raise StelnetError("A LaTeX table gives medians, and has no place for modes. Drop --kde.")
    rows = stream.whole(MAX_ROWS)
    check_table(MAX_ROWS + 1 if rows is None else len(rows), stream.request.levels)
    return rows


def _plot(
    model: "StellarModel", stream: "StarStream", rows: "pd.DataFrame", request: "Request", path: Path
) -> "Posterior":
    from stelnet_tf.plotting import save_figure

    posterior = model.posterior(stream.plan.measure(rows), request.prior, rows, exact=request.exact)
    save_figure(posterior.plot(quantities=request.quantities), path)
    return posterior


def _results(chunks: Iterable["pa.Table"], stream: "StarStream") -> "pd.DataFrame":
    import pyarrow as pa

    from stelnet_tf.tables.frames import to_frame

    table = pa.concat_tables(chunks)
    return to_frame(table.select(range(stream.inputs, table.num_columns)))


def _report(
    model: "StellarModel", stream: "StarStream", row: "pd.DataFrame", results: "pd.DataFrame"
) -> None:
    from stelnet_tf.cli.report import report

    print(report(model, row, stream.plan.measure(row), results, stream.request))


def _typeset(
    saved: "SavedModel", request: "Request", rows: "pd.DataFrame", results: "pd.DataFrame", path: Path
) -> None:
    from stelnet_tf.paths import atomic
    from stelnet_tf.stars.posterior.deluxetable import deluxetable

    with atomic(path) as draft:
        draft.write_text(deluxetable(rows, results, request.levels, saved.config.label, request.exact))


def _announce(saved: "SavedModel", request: "Request", plan: "ColumnPlan | None") -> None:
    prior = f" Prior: {request.prior.describe()}." if request.prior else ""
    columns = f"\n{plan.describe()}." if plan else ""
    log.info("Model: %s%s.%s%s", saved.config.label, ", fitted exactly" * request.exact, prior, columns)


def _conclude(saved: "SavedModel", tally: "Tally", in_full: bool = True) -> None:
    from stelnet_tf.stars.inputs import cannot_use

    if in_full:
        log.info(tally.describe())
    if tally.unusable:
        log.warning(cannot_use(saved.config, tally.unusable))
