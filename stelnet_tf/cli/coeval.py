"""One age for each system or cluster, and each member's mass given that age."""

import argparse
import logging
from pathlib import Path

from stelnet_tf.cli.options import add_column_option, add_model_option, check_outputs, columns_from
from stelnet_tf.cli.priors import add_phase_and_age_range

log = logging.getLogger("stelnet_tf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a table; without a column `system`, all its stars are one cluster")
    parser.add_argument(
        "-o", "--output", type=Path, help="a table of the stars; the systems are always printed"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the first system and its isochrone")
    add_model_option(parser)
    add_column_option(parser)
    add_phase_and_age_range(parser)
    parser.add_argument(
        "--flat-in-age", action="store_true", help="in place of flat in log age; for field binaries"
    )
    for name, meaning in {"feh": "[Fe/H]", "av": "Av (mag)"}.items():
        parser.add_argument(f"--{name}", type=float, metavar="X", help=f"a known {meaning}, for every system")
        parser.add_argument(f"--{name}-err", type=float, metavar="X", help="its error; by default 0.05")


def run(args: argparse.Namespace) -> int:
    from stelnet_tf.api import coeval
    from stelnet_tf.cli.output import deliver
    from stelnet_tf.plotting import save_figure
    from stelnet_tf.tables import write_table
    from stelnet_tf.tables.frames import to_arrow

    check_outputs([args.file], args.output, args.plot)
    found = coeval(
        args.file,
        args.model,
        columns=columns_from(args),
        phase=args.phase,
        age_gyr=args.age_range,
        flat_in_log_age=not args.flat_in_age,
        feh=args.feh,
        feh_err=args.feh_err,
        av=args.av,
        av_err=args.av_err,
    )
    about = {"model": found.model, "prior": found.systems.prior[0]}
    if args.output:
        write_table(found.members, args.output, about)
    if args.plot:
        save_figure(found.plot(), args.plot)
    log.info("Model: %s. Prior: %s.", *about.values())
    if not (args.flat_in_age or args.phase or args.age_range) and found.systems.stars.max() <= 3:
        log.info(
            "That prior favours young ages, as suits clusters. For binaries of the field, add --flat-in-age."
        )
    deliver([to_arrow(found.systems.drop(columns=["reason", "prior"]))], None, about, inputs=1)
    for (flag, reason), count in found.systems.query("flag != ''").value_counts(["flag", "reason"]).items():
        log.warning(
            "%s %d system(s) as %s: %s", "Flagged" if flag == "two_ages" else "Declined", count, flag, reason
        )
    return 0
