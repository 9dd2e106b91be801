"""Pre-training of the convolutional ensemble on a grid of synthetic spectra."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops
from pydantic import Field

from stelnet_tf.errors import StelnetError
from stelnet_tf.learning.devices import full_precision
from stelnet_tf.learning.layers import Tensor, export_weights
from stelnet_tf.learning.recipes import Recipe, Schedule
from stelnet_tf.learning.trainer import Batch, all_gpus, fit
from stelnet_tf.spectra.calibrators import read_calibrators
from stelnet_tf.spectra.conventions import ReadOptions
from stelnet_tf.spectra.envelope import Envelope
from stelnet_tf.spectra.grids import sample_grid
from stelnet_tf.spectra.model import SpectrumModel
from stelnet_tf.spectra.network import ANSWERS, build_ensemble, channels
from stelnet_tf.spectra.posterior import estimate
from stelnet_tf.spectra.preparation import Preparer
from stelnet_tf.spectra.scoring import METRIC, beats, rms, with_verdicts
from stelnet_tf.spectra.simulation import Population, Simulator
from stelnet_tf.zoo.format.config import ModelConfig, Score
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.spectral import LABELS, Label, SpectrumNetwork

log = logging.getLogger("stelnet_tf")
SUMMARISED = 1000  # spectra behind the grid's envelope
TEMPLATES = 4


class SpectrumRecipe(Recipe):
    network: SpectrumNetwork
    population: Population
    schedule: Schedule
    spectra: int = Field(ge=100, le=2_000_000)
    held_out: int = Field(2000, ge=20, le=20_000)
    candidates: int = Field(1, ge=1, le=32)  # networks trained, if more than the members; the best are kept
    off_grid_distance: float = Field(gt=0)  # rms per pixel from the nearest synthetic spectrum
    check: str | None = None  # a table of real labelled spectra beside the grid, which sets the errors


@full_precision()
def train_spectral(recipe: dict[str, Any], source: Path, checkpoints: Path) -> SavedModel:
    plan, source = SpectrumRecipe.parse(recipe), source
    spec, rng = plan.network, np.random.default_rng(plan.seed)
    if spec.heads:
        raise StelnetError("Heads come from `stelnet finetune`. Take 'network.heads' out of the recipe.")
    simulator = Simulator(*sample_grid(source, spec.preparation), Preparer(spec.preparation), plan.population)
    spectra, truths = simulator.observed(plan.spectra, rng)
    arrays = _train(plan, spectra, truths, simulator.observed(plan.held_out, rng), checkpoints)
    arrays |= Envelope.around(spectra[truths[:, -1] <= 1][:SUMMARISED], plan.off_grid_distance).arrays("grid")
    if spec.preparation.max_velocity_kms:
        stars, flux = simulator.clean(SUMMARISED, rng)
        by_teff = np.array_split(np.argsort(stars[:, 0]), TEMPLATES)
        arrays["templates"] = np.array([flux[rows].mean(axis=0) for rows in by_teff], np.float32)
    spans = {
        label: np.round([f(truths[:, ANSWERS.index(label)]) for f in (np.min, np.max)], digits).tolist()
        for label, digits in (("teff", -1), ("feh", 2))
    }
    config = ModelConfig(
        **plan.config_fields(),
        inputs=["wavelength", "flux"],
        outputs=list(LABELS),
        network=spec,
        valid_range={**spans, "wavelength": spec.preparation.window},
    )
    model = SpectrumModel(SavedModel(config, arrays))
    spectra, truths = simulator.observed(plan.held_out, rng)
    sharp = truths[:, -1] <= 1
    model = _scored(
        model,
        spectra[sharp],
        {label: truths[sharp, ANSWERS.index(label)] for label in LABELS},
        np.arange(sharp.sum()),
        "synthetic spectra",
        "New draws between the same grid nodes, used neither to train nor to choose the networks.",
    )
    if plan.check and (source.parent / plan.check).is_file():
        real = read_calibrators(
            [source.parent / plan.check], model.preparer, config.valid_range, ReadOptions()
        )
        labels = {label: real.table[label].to_numpy() for label in LABELS}
        method = "Real stars with published labels; none played a part in training."
        return _scored(
            model, model.preparer.normalise(real.flux), labels, real.star, "real stars", method
        ).saved
    log.warning(
        "No real star has checked this model, so its errors are far too small. Fine-tune it before use."
    )
    return model.saved


def _train(
    plan: SpectrumRecipe,
    spectra: np.ndarray,
    truths: np.ndarray,
    held_out: tuple[np.ndarray, np.ndarray],
    checkpoints: Path,
) -> dict[str, np.ndarray]:
    """The weights of the best networks, in half precision, and the scales of their inputs and answers."""
    spec, count = plan.network, max(plan.candidates, plan.network.members)
    sample = channels(spec, spectra[:10_000])
    input_mean, input_scale = sample.mean(axis=0), (sample - sample.mean(axis=0)).std(axis=(0, 1))
    mean, scale = truths.mean(axis=0, dtype="f4"), truths.std(axis=0, dtype="f4")
    # How often each network's bootstrap resample holds each spectrum.
    resamples = np.random.default_rng([plan.seed, 1]).poisson(1, (len(spectra), count)).astype("f4")

    def scaled(flux: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "x": (channels(spec, flux) - input_mean) / input_scale,
            "y": ((labels - mean) / scale).astype("f4"),
        }

    def draw_batch(rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(spectra), size=plan.schedule.batch_size)
        return {**scaled(spectra[rows], truths[rows]), "weight": resamples[rows]}

    def losses(batch: Batch) -> Tensor:
        return ops.mean(
            batch["weight"] * ops.mean((network(batch["x"])[1] - batch["y"][:, None]) ** 2, -1), 0
        )

    with all_gpus():
        network = build_ensemble(spec, count, plan.seed)
        fit(
            network,
            lambda batch: ops.sum(losses(batch)),
            draw_batch,
            plan.schedule,
            seed=plan.seed,
            checkpoints=checkpoints,
        )
    best = np.argsort(ops.convert_to_numpy(losses({**scaled(*held_out), "weight": 1.0})))[: spec.members]
    weights = {
        name.replace(f"member{member}_", f"member{place}_"): array.astype(np.float16)
        for place, member in enumerate(best)
        for name, array in export_weights(network).items()
        if name.startswith(f"member{member}_")
    }
    return {
        **weights,
        "input.mean": input_mean,
        "input.scale": input_scale,
        "answers.mean": mean,
        "answers.scale": scale,
    }


def _scored(
    model: SpectrumModel,
    spectra: np.ndarray,
    truths: dict[Label, np.ndarray],
    stars: np.ndarray,
    sample: str,
    method: str,
) -> SpectrumModel:
    """The model with its scores on these spectra, and with their scatter in its errors."""
    estimates, _ = model.estimates(spectra)
    scores, scatter, unconstrained = list(model.config.scores), dict(model.spec.scatter), []
    for label, truth in truths.items():
        if (known := np.isfinite(truth)).sum() < 2:
            continue
        miss = (estimate(label, estimates[label], 0)[label].to_numpy() - truth)[known]
        scatter[label], count = rms(miss), len(np.unique(stars[known]))
        unconstrained += [] if beats(miss, truth[known] - truth[known].mean(), stars[known]) else [label]
        headline = sample == "real stars" and label == "teff"
        scores.append(
            Score(
                sample=sample,
                metric=METRIC[label],
                value=rms(miss),
                stars=count,
                method=method,
                headline=headline,
            )
        )
        log.info("%s on %d %s: %.3g", METRIC[label], count, sample, rms(miss))
    config = with_verdicts(model.config.model_copy(update={"scores": scores}), scatter, unconstrained)
    return SpectrumModel(replace(model.saved, config=config))
