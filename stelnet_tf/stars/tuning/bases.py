"""A base network as a correction sees it: its features, its components, and where a shift is built in."""

import logging
from abc import ABC, abstractmethod
from typing import Literal

import keras
import numpy as np
from keras import ops

from stelnet_tf.learning.layers import MemberDense, NewLayers, Tensor, import_weights, smooth_relu
from stelnet_tf.stars.format_1 import network as format_1
from stelnet_tf.stars.mixture import network as mixture
from stelnet_tf.stars.posterior.observations import Arrays, Observations
from stelnet_tf.stars.quantities import PHASES
from stelnet_tf.stars.state import LOG_TEFF_SUN, SIZE, slopes
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import LikelihoodNetwork, MixtureNetwork

log = logging.getLogger("stelnet_tf")
# A typical correction to each of: probit age, log mass, and the logs of their widths.
TYPICAL = np.array([0.3, 0.02, 0.4, 0.4], "f4")
SHIFT_UNITS = TYPICAL.repeat(len(PHASES))[:, None]
BLOCK = 8192
Phase = format_1.Phase | mixture.Phase


class Base(ABC):
    """`saved` answers as the base does, but has room for the correction."""

    def __init__(
        self, saved: SavedModel, network: keras.Model, frozen: str, last: str, unfrozen: int
    ) -> None:
        """The layer `frozen` takes the features that stay as they are, and `last` those that a head sees."""
        import_weights(network, saved)
        features = {"last": network.get_layer(last).input, "frozen": network.get_layer(frozen).input}
        self.network = keras.Model(network.input, {**network.output, **features})
        self.saved, self.unfrozen = saved, unfrozen
        self.members, self.last_width, _ = features["last"].shape
        self.width = self.last_width - len(saved.arrays.get("bumps.centres", [[]])[0])
        self.frozen_width = features["frozen"].shape[1]

    def run(self, seen: Observations) -> dict[str, np.ndarray]:
        """Arrays with the stars first: their features, `tracks_share`, and the components of each phase.

        Those are [stars, members, 5, components]: the log weight, then the fields that TYPICAL lists.
        """
        parts = [self._run(seen.take(slice(i, i + BLOCK))) for i in range(0, seen.size, BLOCK)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _run(self, seen: Observations) -> dict[str, np.ndarray]:
        outputs, phases, share = self._decoded(seen.values)
        odds = ops.where(seen.phase == 0, phases[0].log_evidence - phases[1].log_evidence, 50 * seen.phase)
        found = {name: outputs[name] for name in (("last", "frozen") if self.unfrozen else ("last",))}
        for name, phase, sign in zip(PHASES, phases, (-1, 1), strict=True):
            found[name] = ops.stack([phase.log_weight - ops.softplus(sign * odds)[:, None], *phase[1:5]], 1)
        found["tracks_share"] = share
        return {name: np.moveaxis(ops.convert_to_numpy(x), -1, 0) for name, x in found.items()}

    @abstractmethod
    def _decoded(self, values: Arrays) -> tuple[dict[str, Tensor], list[Phase], Tensor]:
        """The network's outputs, its phases, and how much of a shift in mass each star takes."""

    @abstractmethod
    def states(self, seen: Observations, log_mass: np.ndarray) -> np.ndarray:
        """[4, stars]: the likeliest state of each star, if it has this mass."""

    @abstractmethod
    def unfrozen_layers(self, frozen: Tensor) -> Tensor:
        """Apply new copies of the layers that are tuned, under their own names."""

    @abstractmethod
    def side_effects(self, moved: Tensor) -> tuple[Tensor, list[Tensor]]:
        """What moving the last features does to an earlier shift, and to each phase's raw outputs."""

    @abstractmethod
    def with_shift(self, part: str, shift: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays that change when a head's `kernel` or `bias`, in units of TYPICAL, is built in."""


class LikelihoodBase(Base):
    """The trunk also serves the other quantities, so what is unfrozen is a copy of the layer after it."""

    def __init__(
        self, saved: SavedModel, spec: LikelihoodNetwork, centres: np.ndarray, unfrozen: int
    ) -> None:
        arrays = dict(saved.arrays)
        if unfrozen > 1:
            log.warning("Only the last hidden layer of %s can be unfrozen.", saved.config.label)
        for part, size in {"kernel": spec.head_width, "bias": 1}.items():
            arrays.setdefault(f"shift.{part}", np.zeros((spec.members, len(SHIFT_UNITS), size), "f4"))
            if unfrozen:
                arrays.setdefault(f"shift_head.{part}", arrays[f"head.{part}"].astype("f4"))
        spec = spec.model_copy(update={"tuned": True, "unfrozen": spec.unfrozen or bool(unfrozen)})
        saved = _with_more_bumps(saved, spec, arrays, centres, ["shift"])
        assert isinstance(saved.config.network, LikelihoodNetwork)
        super().__init__(
            saved, mixture.build_network(saved.config.network), "head", "shift", min(unfrozen, 1)
        )

    def _decoded(self, values: Arrays) -> tuple[dict[str, Tensor], list[Phase], Tensor]:
        known = mixture.Known.of(ops.convert_to_tensor(values.known))
        outputs = self.network(mixture.encode(known)[None])
        phases = [mixture.decode(outputs[name], known) for name in PHASES]
        return outputs, [*mixture.shifted(phases, outputs["shift"], known)], known.tracks_share()

    def states(self, seen: Observations, log_mass: np.ndarray) -> np.ndarray:
        mean, root = seen.values.known[:SIZE], np.zeros((SIZE, SIZE, seen.size))
        root[np.tril_indices(SIZE)] = seen.values.known[SIZE:-3]
        along = slopes("measured_mass")
        with_mass = np.einsum("ijs,kjs,k->is", root, root, along)
        return mean + with_mass / (along @ with_mass) * (log_mass - along @ mean)

    def unfrozen_layers(self, frozen: Tensor) -> Tensor:
        return (
            MemberDense(self.width, activation=smooth_relu, name="shift_head")(frozen)
            if self.unfrozen
            else frozen
        )

    def side_effects(self, moved: Tensor) -> tuple[Tensor, list[Tensor]]:
        earlier = self.saved.arrays["shift.kernel"][..., : self.width] / SHIFT_UNITS
        return ops.einsum("mof,hmfr->hmor", earlier, moved), []

    def with_shift(self, part: str, shift: np.ndarray) -> dict[str, np.ndarray]:
        return {f"shift.{part}": self.saved.arrays[f"shift.{part}"] + SHIFT_UNITS * shift}


class Format1Base(Base):
    """Its own last layers are unfrozen, and a shift merges into its output layers."""

    def __init__(self, saved: SavedModel, spec: MixtureNetwork, centres: np.ndarray, unfrozen: int) -> None:
        saved = _with_more_bumps(saved, spec, dict(saved.arrays), centres, list(PHASES))
        assert isinstance(saved.config.network, MixtureNetwork)
        self.spec = saved.config.network
        frozen = f"hidden_{spec.depth - max(unfrozen, 1)}"
        super().__init__(saved, format_1.build_network(self.spec), frozen, PHASES[0], unfrozen)

    def _decoded(self, values: Arrays) -> tuple[dict[str, Tensor], list[Phase], Tensor]:
        outputs = self.network(ops.repeat(format_1.encode(values)[None], self.members, 0))
        return outputs, [format_1.decode(outputs[name]) for name in PHASES], np.ones(values.size, "f4")

    def states(self, seen: Observations, log_mass: np.ndarray) -> np.ndarray:
        return np.array([seen.log_teff - LOG_TEFF_SUN, seen.log_l, np.nan_to_num(seen.values.feh), log_mass])

    def unfrozen_layers(self, frozen: Tensor) -> Tensor:
        return format_1.hidden_layers(
            self.spec, NewLayers(), frozen, range(self.spec.depth - self.unfrozen, self.spec.depth)
        )

    def side_effects(self, moved: Tensor) -> tuple[Tensor, list[Tensor]]:
        kernels = (self.saved.arrays[f"{phase}.kernel"][..., : self.width] for phase in PHASES)
        return 0.0, [ops.einsum("mof,hmfr->hmor", kernel, moved) for kernel in kernels]

    def with_shift(self, part: str, shift: np.ndarray) -> dict[str, np.ndarray]:
        raw = (SHIFT_UNITS * shift).reshape(self.members, len(TYPICAL), len(PHASES), -1)
        raw[:, 1] /= format_1.MASS_UNIT
        arrays = {}
        for index, (phase, count) in enumerate(format_1.components(self.spec).items()):
            tuned = arrays[f"{phase}.{part}"] = self.saved.arrays[f"{phase}.{part}"].copy()
            tuned[:, count : 5 * count] += np.repeat(raw[:, :, index], count, axis=1)
        return arrays


def base_of(saved: SavedModel, centres: np.ndarray, unfreeze: int | Literal["all"]) -> Base:
    """With new bumps at `centres` [2, bumps]."""
    spec = saved.config.network
    assert isinstance(spec, LikelihoodNetwork | MixtureNetwork)
    unfrozen = spec.depth if unfreeze == "all" else min(unfreeze, spec.depth)
    if isinstance(spec, LikelihoodNetwork):
        return LikelihoodBase(saved, spec, centres, unfrozen)
    return Format1Base(saved, spec, centres, unfrozen)


def _with_more_bumps(
    saved: SavedModel,
    spec: LikelihoodNetwork | MixtureNetwork,
    arrays: dict[str, np.ndarray],
    centres: np.ndarray,
    layers: list[str],
) -> SavedModel:
    """The new bumps count for nothing yet in the `layers` that see them."""
    if centres.size:
        old = arrays.get("bumps.centres", np.zeros((2, 0, 1)))
        arrays["bumps.centres"] = np.concatenate([old, centres[..., None]], axis=1, dtype="f4")
        for name in layers:
            arrays[f"{name}.kernel"] = np.pad(
                arrays[f"{name}.kernel"], ((0, 0), (0, 0), (0, centres.shape[1]))
            )
    spec = spec.model_copy(update={"bumps": spec.bumps + centres.shape[1]})
    return SavedModel(saved.config.model_copy(update={"network": spec}), arrays)
