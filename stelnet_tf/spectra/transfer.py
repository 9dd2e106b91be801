"""Fine-tuning a model of spectra on real stars, with its convolutions frozen (Bello-Garcia et al. 2023)."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.neighbors import NearestNeighbors

from stelnet_tf.errors import StelnetError
from stelnet_tf.learning.devices import full_precision
from stelnet_tf.learning.outcome import Outcome, parent_record
from stelnet_tf.learning.recipes import Schedule
from stelnet_tf.learning.transfer import TransferRecipe
from stelnet_tf.spectra.calibrators import Calibrators, read_calibrators
from stelnet_tf.spectra.conventions import ReadOptions
from stelnet_tf.spectra.envelope import Envelope
from stelnet_tf.spectra.heads import HeadRecipe, tune_heads
from stelnet_tf.spectra.held_out import HeldOut, held_out
from stelnet_tf.spectra.model import SpectrumModel
from stelnet_tf.spectra.network import ANSWERS
from stelnet_tf.spectra.plots import plot_held_out
from stelnet_tf.spectra.resampling import broaden
from stelnet_tf.spectra.scoring import NAME, with_verdicts
from stelnet_tf.spectra.simulation import spoil
from stelnet_tf.zoo.format.config import Calibration, Score
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.spectral import LABELS, Label

log = logging.getLogger("stelnet_tf")
LIKE_QUANTILE, LIKE_MARGIN = 0.95, 1.25  # of the calibrators' distances from one another
BEYOND = {"teff": 50, "feh": 0.1}  # past the untuned answers for the calibrators, a spectrum is flagged
PLENTY = 1000  # held-out estimates, after which further splits tell little more
QUIET_FEATURES = 0.3  # of the mean spread: a feature that hardly varies is not magnified without bound


class SpectrumTransfer(TransferRecipe):
    repeats: int = Field(20, ge=1, le=200)
    # With a few dozen stars, one split into outer folds decides the score and the errors by luck.
    splits: int = Field(5, ge=1, le=20)
    teff: HeadRecipe = HeadRecipe(gate=0.01)
    feh: HeadRecipe = HeadRecipe(gate=0.05)
    schedule: Schedule = Schedule(steps=800, learning_rate=0.03)
    # Each calibrator is also seen with other slopes, blur and noise, so that no head leans on those.
    copies: int = Field(16, ge=0, le=64)
    slope: float = Field(0.06, ge=0, le=1)
    blur_pixels: float = Field(1.8, ge=0, le=100)
    signal_to_noise: float = Field(200, gt=0)
    answers_weight: float = Field(0.5, ge=0)  # of the base's own answers, beside its features
    beyond_grid: bool = False  # also use labels outside the base's valid range
    columns: dict[str, str] = Field(default_factory=dict)
    wavelength_unit: str | None = None
    medium: str | None = None
    resolving_power: float | None = None

    def each_split(self, label: Label, rows: int) -> list[TransferRecipe]:
        """The first split's heads become the model. The others only score, so a few repeats serve."""
        repeats = getattr(self, label).repeats or self.repeats
        return [
            self.model_copy(
                update={"seed": self.seed + split, "repeats": min(repeats, 4) if split else repeats}
            )
            for split in range(min(self.splits, math.ceil(PLENTY / rows)))
        ]


@full_precision()
def tune_spectral(base: SpectrumModel, sources: Sequence[Any], options: dict[str, Any]) -> Outcome:
    """`sources` are tables of spectrum files and labels; `options` are the fields of `SpectrumTransfer`."""
    recipe = SpectrumTransfer.parse(
        {"name": f"{base.config.name}-tuned", **options, "base": base.config.label}
    )
    reading = ReadOptions(recipe.wavelength_unit, recipe.medium, recipe.resolving_power)
    allowed = {} if recipe.beyond_grid else base.config.valid_range
    stars = read_calibrators(sources, base.preparer, allowed, reading, recipe.columns)
    prepared = base.preparer.normalise(stars.flux)
    features, feature_weights = _features(base, stars, prepared, recipe)
    untuned, results = base.estimates(prepared)[0], []
    for label in _labels_to_tune(stars, recipe.folds):
        rows = np.flatnonzero(stars.table[label].notna())
        table, star = stars.table.iloc[rows], stars.star[rows]
        splits = [
            tune_heads(
                label,
                features[rows],
                table[label].to_numpy(),
                _weights(table[f"{label}_err"].to_numpy(), star),
                star,
                feature_weights=feature_weights,
                transfer=transfer,
                recipe=getattr(recipe, label),
                schedule=recipe.schedule,
            )
            for transfer in recipe.each_split(label, len(rows))
        ]
        results.append(held_out(label, splits, table[label], star, prepared[rows], untuned[label][:, rows]))
    # A label that tuning did not improve stays as the base has it.
    improved = [result for result in results if result.improved]
    model = _tuned_model(base, recipe, stars, prepared, improved or results)
    out_of_fold = pd.concat(
        [stars.table.assign(group=stars.star), *(result.table for result in results)], axis=1
    )
    out_of_fold = out_of_fold.replace("", np.nan).dropna(axis=1, how="all")
    report = "\n".join(result.report() for result in results)
    return Outcome(model, bool(improved), out_of_fold, report, lambda: plot_held_out(out_of_fold))


def _labels_to_tune(stars: Calibrators, folds: int) -> list[Label]:
    counts = {label: len(np.unique(stars.star[stars.table[label].notna()])) for label in LABELS}
    enough = [label for label in LABELS if counts[label] >= 2 * folds and stars.table[label].nunique() > 1]
    if not enough:
        raise StelnetError(
            f"{counts['teff']} stars have a Teff and {counts['feh']} an [Fe/H]. {folds}-fold validation "
            f"needs {2 * folds} with different values of one of them. Add stars."
        )
    for label in LABELS:
        if counts[label] and label not in enough:
            log.warning("%s is not tuned: it needs %d stars with different values.", NAME[label], 2 * folds)
    return enough


def _features(
    base: SpectrumModel, stars: Calibrators, prepared: np.ndarray, recipe: SpectrumTransfer
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, 1 + copies, features], and each feature's weight."""
    rng, plain = np.random.default_rng(recipe.seed), base.ensemble(prepared)[0]
    features = np.repeat(plain[:, None], 1 + recipe.copies, axis=1)
    for copy in range(1, 1 + recipe.copies):
        blurred = broaden(stars.flux, recipe.blur_pixels * rng.random((len(plain), 1)))
        spoiled = spoil(blurred, recipe.slope, np.array(recipe.signal_to_noise), rng)
        features[:, copy] = base.ensemble(base.preparer.normalise(spoiled))[0]
    # Real spectra are blurred and noisy already: the copies should vary about them, not be worse on average.
    if recipe.copies:
        features[:, 1:] += plain[:, None] - features[:, 1:].mean(axis=1, keepdims=True)
    # Weights come from the grid, so that no calibrator has a say in them.
    spread = base.ensemble(base.grid.members())[0].std(axis=0)[: -len(ANSWERS)]
    convolved = 1 / (spread + QUIET_FEATURES * spread.mean())
    answer = recipe.answers_weight * np.linalg.norm(spread * convolved) / np.sqrt(len(LABELS))
    return features, np.r_[convolved, answer * np.isin(ANSWERS, LABELS)].astype("f4")


def _weights(errors: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """Each star counts once, and less if its label's error is large beside the usual one."""
    usual = np.median(errors[errors > 0]) if np.any(errors > 0) else 1.0
    return 2 / (1 + (np.nan_to_num(errors, nan=usual) / usual) ** 2) / np.bincount(stars)[stars]


def _envelope(prepared: np.ndarray, stars: np.ndarray) -> Envelope:
    """A spectrum is unlike the calibrators when it is farther from them than they are from one another."""
    search = NearestNeighbors(n_neighbors=np.bincount(stars).max()).fit(prepared)
    distances, neighbours = search.kneighbors()
    nearest = np.where(stars[neighbours] == stars[:, None], np.inf, distances).min(axis=1)
    return Envelope.around(
        prepared, LIKE_MARGIN * np.quantile(nearest, LIKE_QUANTILE) / np.sqrt(prepared.shape[1])
    )


def _tuned_model(
    base: SpectrumModel,
    recipe: SpectrumTransfer,
    stars: Calibrators,
    prepared: np.ndarray,
    results: list[HeldOut],
) -> SpectrumModel:
    tuned = {result.label: result for result in results}
    arrays = {name: a for name, a in base.saved.arrays.items() if name.partition("_head")[0] not in tuned}
    arrays |= _envelope(prepared, stars.star).arrays("calibrators")
    heads, scatter, valid_range = (
        dict(base.spec.heads),
        dict(base.spec.scatter),
        dict(base.config.valid_range),
    )
    scores: list[Score] = []
    answers = base.estimates(prepared)[1]
    for label, result in tuned.items():
        arrays |= result.heads.arrays
        low, high = np.quantile(answers[label][stars.table[label].notna()], [0, 1])
        arrays[f"{label}_head.calibrated"] = np.array([low - BEYOND[label], high + BEYOND[label]], "f4")
        heads[label], scatter[label] = result.heads.spec, result.rms["tuned"]
        valid_range[label] = (float(stars.table[label].min()), float(stars.table[label].max()))
        scores += result.scores()
    unconstrained = [
        label
        for label in LABELS
        if (
            not tuned[label].constrained
            if label in tuned
            else label in base.spec.unconstrained or label not in heads
        )
    ]
    fields = recipe.config_fields()
    fields["credits"] = list(dict.fromkeys([*base.config.credits, *recipe.credits]))
    fields["description"] = recipe.description or f"{base.config.label}, fine-tuned on real spectra."
    config = base.config.model_copy(
        update={
            **fields,
            "network": base.spec.model_copy(update={"heads": heads}),
            "valid_range": valid_range,
            "parent": parent_record(base),
            "calibration": Calibration(sha256=stars.sha256(), stars=len(np.unique(stars.star))),
            "scores": scores,
        }
    )
    return SpectrumModel(SavedModel(with_verdicts(config, scatter, unconstrained), arrays))
