#!/usr/bin/env python3
"""Time each interface, and print its ratio to the published implementation in the same run.

The baseline is the 40 networks of Garraffo et al. (2021), run one after another in PyTorch as their
authors run them. It gives means and spreads only. It needs `pip install torch`.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import stelnet_tf
from stelnet_tf.stars.evaluation.kinds_of_input import simulated_kinds
from stelnet_tf.stars.evaluation.simulated import simulated_stars
from stelnet_tf.stars.model import StellarModel
from stelnet_tf.tables import write_table

BASELINE_STARS, TRAIN_BATCH, TRAIN_STEPS = 100_000, 256, 300
STAR: dict[str, Any] = {
    "teff": 5790,
    "teff_err": 30,
    "lum": 1.519,
    "lum_err": 0.018,
    "feh": 0.25,
    "feh_err": 0.05,
}


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The best of several runs, which leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def baseline_rates() -> tuple[float, float]:
    """Stars predicted a second, and training rows a second summed over members."""
    import torch
    from torch import nn

    def member() -> Any:
        hidden = (layer for index in range(10) for layer in (nn.Linear(50 if index else 2, 50), nn.ReLU()))
        return nn.Sequential(*hidden, nn.Linear(50, 2))

    members, stars = [member() for _ in range(40)], torch.rand(BASELINE_STARS, 2)
    optimizer, rows = torch.optim.Adam(members[0].parameters()), stars[:TRAIN_BATCH]

    def predict() -> object:
        with torch.no_grad():
            answers = torch.stack([network(stars) for network in members]).reshape(2, 20, -1, 2)
            return answers.mean(1), answers.std(1)

    def train() -> None:
        for _ in range(TRAIN_STEPS):
            optimizer.zero_grad()
            nn.functional.mse_loss(members[0](rows), rows).backward()
            optimizer.step()

    return BASELINE_STARS / seconds(predict), TRAIN_STEPS * TRAIN_BATCH / seconds(train)


def training_rate() -> float:
    from stelnet_tf.learning.recipes import read_recipe
    from stelnet_tf.stars.paper.training import PaperRecipe, fit_members

    def run(steps: int) -> float:
        schedule = {"steps": steps, "batch_size": TRAIN_BATCH, "decay": False}
        recipe, rng = (
            PaperRecipe.parse(read_recipe("mist-paper") | {"schedule": schedule}),
            np.random.default_rng(0),
        )
        return seconds(lambda: fit_members(recipe, [rng.random((10_000, 4))] * 2, rng), 2)

    return 40 * TRAIN_BATCH * TRAIN_STEPS / (run(TRAIN_STEPS + 10) - run(10))


def catalogue(model: Any, count: int) -> pd.DataFrame:
    """Stars from all over the HR diagram, no two alike."""
    stars = (
        simulated_stars(model.saved)
        .drop(columns=["age_gyr", "mass"])
        .sample(count, replace=True, random_state=0)
    )
    jitter = np.random.default_rng(0).normal(1, 0.003, count)
    return stars.assign(teff=stars.teff * jitter, source_id=np.arange(count)).reset_index(drop=True)


def command(*arguments: object, env: dict[str, str] | None = None) -> Callable[[], object]:
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=env
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", help="default: the default model")
    parser.add_argument("--stars", type=int, default=300_000)
    parser.add_argument("--all", action="store_true", help="every interface, and not only `summary`")
    parser.add_argument(
        "--file-rows", type=int, default=10_000_000, help="of the Parquet file and of the CSV"
    )
    args = parser.parse_args()
    if not find_spec("torch"):
        parser.exit(2, "The baseline needs PyTorch. Install it with: pip install torch\n")
    # In a process of its own, since the two libraries' threads would get in each other's way.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        baseline, baseline_training = pool.apply(baseline_rates)

    def row(name: str, job: Callable[[], object], stars: int = 0, repeats: int = 3) -> None:
        took = seconds(job, repeats)
        rate = f"{stars / took:,.0f} | {stars / took / baseline:.1f}" if stars else " | "
        print(f"| {name} | {took:.3g} | {rate} |", flush=True)

    model = StellarModel(stelnet_tf.load(args.model).saved)
    stars = catalogue(model, args.stars)
    print(
        f"{model.config.label}\n\n| Job | Seconds | Stars/s | Times the baseline |\n| --- | --- | --- | --- |"
    )
    print(f"| Baseline, {BASELINE_STARS:,} stars | {BASELINE_STARS / baseline:.3g} | {baseline:,.0f} | 1.0 |")
    row(f"`summary()`, {len(stars):,} stars", lambda: model.predict(stars).summary(), len(stars), 4)
    print(f"| Baseline's time for 100 stars of that batch | {100 / baseline:.3g} |  |  |")
    row("`summary()`, one star", lambda: model.predict(**STAR).summary(), repeats=200)
    if not args.all:
        return
    for count in (1000, 1_000_000):
        table = catalogue(model, count)
        row(f"`summary()`, {count:,} stars", lambda table=table: model.predict(table).summary(), count)  # type: ignore[misc]
    some, few, paper = stars[:50_000], stars[:5000], StellarModel(stelnet_tf.load("mist-paper").saved)
    prior, posterior = stelnet_tf.Prior(flat_in_log_age=True), model.predict(few)
    points = posterior.sample(100, seed=0)
    row(
        "`summary()` of every quantity, 50,000 stars",
        lambda: model.predict(some).summary(quantities="all"),
        len(some),
    )
    gaia = dict(simulated_kinds(model.saved, ["Gaia and 2MASS"], len(some), seed=0))["Gaia and 2MASS"]
    row(f"`summary()` from magnitudes, {len(gaia):,} stars", lambda: model.predict(gaia).summary(), len(gaia))
    row("`summary(kde=True)`, 50,000 stars", lambda: model.predict(some).summary(kde=True), len(some))
    row(
        "`summary()` flat in log age, 50,000 stars",
        lambda: model.predict(some, prior=prior).summary(),
        len(some),
    )
    row("`summary()` of `mist-paper`, 50,000 stars", lambda: paper.predict(some).summary(), len(some))
    row("`sample(1000)`, 5,000 stars", lambda: model.predict(few).sample(1000))
    row("`log_prob`, 100 points for each of 5,000 stars", lambda: posterior.distribution.log_prob(points))
    row(
        "`coeval`, 500 pairs",
        lambda: stelnet_tf.coeval(few[:1000].assign(system=np.arange(1000) // 2), model),
        repeats=1,
    )

    predict = ("-m", "stelnet_tf", "predict", *(("--model", args.model) if args.model else ()))
    row("Importing TensorFlow", command("-c", "import tensorflow"))
    row("`stelnet predict`, one star from a cold start", command(*predict, "--teff", 5772, "--lum", 1))
    script = f"import stelnet_tf; stelnet_tf.load({args.model!r}).predict(**{STAR}).summary()"
    row("Python, one star from a cold start", command("-c", script))
    with tempfile.TemporaryDirectory() as folder:
        write_table(few[:100], small := Path(folder, "small.csv"), {})
        row("`stelnet predict`, 100 rows from a cold start", command(*predict, small))
        fresh = os.environ | {"NUMBA_CACHE_DIR": folder}
        row("Python, one star on the first run after installing", command("-c", script, env=fresh), repeats=1)
        count = args.file_rows
        for suffix in ("parquet", "csv"):
            source, target = (Path(folder, f"{name}.{suffix}") for name in ("in", "out"))
            write_table(catalogue(model, count), source, {})
            row(
                f"`stelnet predict`, {count:,} rows, {suffix} to {suffix}",
                command(*predict, source, "-o", target),
                count,
                2,
            )
            source.unlink()
            target.unlink()
    rate = training_rate()
    print(f"\nTraining 40 networks: {rate:,.0f} rows/s, {rate / baseline_training:.1f} times the baseline.")


if __name__ == "__main__":
    main()
