"""Fine-tuning a model of mass and age, from tables of calibrators to an honest account of the result."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stelnet_tf.errors import StelnetError
from stelnet_tf.learning.devices import full_precision
from stelnet_tf.learning.layers import in_float32
from stelnet_tf.learning.outcome import Outcome, parent_record
from stelnet_tf.learning.transfer import FINAL, Plan, plan_folds, plan_split
from stelnet_tf.stars.evaluation.comparison import LABELS, compare, in_dex
from stelnet_tf.stars.inputs import observations
from stelnet_tf.stars.model import StellarModel
from stelnet_tf.stars.posterior.observations import REGION
from stelnet_tf.stars.tuning import account
from stelnet_tf.stars.tuning.anchors import anchor_moves
from stelnet_tf.stars.tuning.calibrators import Calibrators, read_calibrators
from stelnet_tf.stars.tuning.mixture import tune_mixture
from stelnet_tf.stars.tuning.paper import tune_paper
from stelnet_tf.stars.tuning.plots import plot_held_out
from stelnet_tf.stars.tuning.recipe import MixtureTransfer, PaperTransfer, StellarTransfer
from stelnet_tf.stars.tuning.rehearsal import covered
from stelnet_tf.stars.tuning.selection import taught_labels
from stelnet_tf.zoo.format.config import Calibration
from stelnet_tf.zoo.format.folder import SavedModel

if TYPE_CHECKING:
    from stelnet_tf.tables.source import TableSource

log = logging.getLogger("stelnet_tf")
# In dex. No stellar model is this far out for most of a sample.
WRONG_UNIT = {"age": (1.7, "Gyr"), "mass": (0.25, "solar masses")}


@full_precision()
@in_float32()
def tune_stellar(base: StellarModel, sources: Sequence["TableSource"], options: dict[str, Any]) -> Outcome:
    kind = PaperTransfer if base.config.network.kind == "paper" else MixtureTransfer
    recipe: MixtureTransfer | PaperTransfer = kind.parse(
        {"name": f"{base.config.name}-tuned", **options, "base": base.config.label}
    )
    everyone = read_calibrators(sources, recipe.weights, recipe.columns, base.saved)
    before = compare(base.posterior(everyone.stars), everyone.labels)
    taught = taught_labels(before, everyone.table["sample"], ~recipe.excluded(everyone))
    allowed = taught.rows.any(axis=1).to_numpy()
    stars = everyone.keeping(taught.rows)
    plan = _plan(stars, recipe)
    _check_units(before, everyone.table["sample"])

    log.info("Tuning %s on %d calibrators.", base.config.label, allowed.sum())
    seen, weights = observations(stars.stars, base.saved), stars.table.weight.to_numpy()
    tuned, kept = (
        tune_paper(base.saved, seen, stars.labels, weights, plan, recipe)
        if isinstance(recipe, PaperTransfer)
        else tune_mixture(base.saved, seen, stars.labels, weights, plan, recipe)
    )

    log.info("Scoring on held-out stars.")
    models = {committee: StellarModel(saved) for committee, saved in tuned.items()}
    scored_by = np.full(len(allowed), FINAL)
    scored_by[allowed] = plan.scored_by
    parts = []
    for committee, model in models.items():
        if len(rows := np.flatnonzero(scored_by == committee)):
            parts.append(compare(model.posterior(everyone.stars[rows]), everyone.labels[rows]).set_axis(rows))
    after = pd.concat(parts).sort_index()
    about = everyone.table.assign(**everyone.places(), group=everyone.groups(), used=allowed)
    held_out = account.HeldOut(about, taught.rows, before, after)

    trained_on = plan.train[plan.committee == FINAL].any(axis=0)
    region = covered(seen.take(trained_on)) | base.saved.arrays.get(REGION, 0)
    moves = anchor_moves(
        base, models[FINAL], seen.take(trained_on), stars.labels[trained_on], held_out.shifts()
    )
    drift = [move.score() for move in moves]
    split = f"{recipe.folds}-fold" if kind is MixtureTransfer else "a random split"
    config = tuned[FINAL].config.model_copy(
        update={
            **_about(recipe, base),
            "parent": parent_record(base),
            "calibration": Calibration(sha256=stars.sha256(), stars=int(trained_on.sum())),
            "scores": held_out.records(f"held out by system, {split}") + drift,
        }
    )
    final = kept[plan.committee == FINAL]
    verdict = taught.objection or (held_out.objection() if final.any() else "no head passed the gate")
    if kind is MixtureTransfer:  # the paper's transfer makes no attempt to remember
        verdict = verdict or next((move.objection() for move in moves if move.too_far), "")
    return Outcome(
        model=StellarModel(SavedModel(config, {**tuned[FINAL].arrays, REGION: region})),
        improved=not verdict,
        out_of_fold=held_out.table(),
        report=account.report(held_out, taught.notes, drift, final, verdict),
        plot=lambda: plot_held_out(before.loc[after.index], after),
    )


def _plan(stars: Calibrators, recipe: StellarTransfer) -> Plan:
    if stars.table.empty:
        raise StelnetError("The recipe excludes every calibrator. Use another, or none.")
    labels = max(stars.labels.mass, stars.labels.age_gyr, key=lambda x: np.isfinite(x).sum())
    plan = plan_folds(stars.groups(), recipe, np.log10(labels))
    return (
        plan_split(stars.groups(), recipe.train_share, recipe.seed)
        if isinstance(recipe, PaperTransfer)
        else plan
    )


def _check_units(before: pd.DataFrame, samples: pd.Series) -> None:
    for label, (limit, unit) in WRONG_UNIT.items():
        errors = in_dex(before, label).error
        for sample, offset in errors.groupby(samples).median().items():
            # A model can put a young cluster's dwarfs at any age, but never an old star far too young.
            if -offset > limit or (offset > limit and label == "mass"):
                raise StelnetError(
                    f"{sample}: '{LABELS[label]}' is typically {10**-offset:.3g} times the model's, "
                    f"which looks like another unit. Give it in {unit}."
                )


def _about(recipe: StellarTransfer, base: StellarModel) -> dict[str, Any]:
    fields = recipe.config_fields()
    # A model may be published where its calibrators may not.
    fields["recipe"]["exclude_names"] = len(recipe.exclude_names)
    return fields | {
        "description": recipe.description
        or f"{base.config.label}, fine-tuned on stars of known mass or age.",
        "credits": list(dict.fromkeys([*base.config.credits, *recipe.credits])),
        "limits": recipe.limits or base.config.limits,
    }
