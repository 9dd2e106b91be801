"""The head that tunes a mixture network: where each phase's components lie, and how wide they are.

It is linear in the last feature layer, so it merges into the output layer and costs no time. It has
no say in the weights of phases or components, through which it would learn the sample's selection.
"""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from stelnet_tf.networks import mixture
from stelnet_tf.networks.layers import MemberDense, Tensor, export_weights, import_weights, member_input
from stelnet_tf.saved.folder import SavedModel
from stelnet_tf.saved.stellar import MixtureNetwork

# A typical correction to each of: probit age, log mass, and the logs of their widths.
TYPICAL = np.array([0.3, 0.02, 0.4, 0.4], "f4")
IN_RAW_UNITS = TYPICAL / np.array([1, mixture.MASS_UNIT, 1, 1], "f4")
GAIN = 100.0  # lets the head learn at a rate that is gentle enough for unfrozen layers


class Change(NamedTuple):
    """In units of TYPICAL."""

    shift: Tensor  # [heads, members, 4, phases, rows]
    drift: list[Tensor]  # of each phase's raw outputs, through unfrozen layers; empty if there are none


class Correction:
    """Many heads for every member of a base network, to be trained together."""

    def __init__(self, saved: SavedModel, spec: MixtureNetwork, heads: int, unfrozen: int) -> None:
        self.saved, self.spec, self.heads, self.first = saved, spec, heads, spec.depth - unfrozen
        inputs = member_input(spec.members, mixture.FEATURES)
        frozen = mixture.hidden_layers(spec, inputs, range(self.first))
        last = mixture.hidden_layers(spec, frozen, range(self.first, spec.depth))
        self.base = keras.Model(inputs, {"frozen": frozen, "last": last, **mixture.output_layers(spec, last)})
        import_weights(self.base, saved)

        inputs = member_input(heads * spec.members, spec.width if self.first else mixture.FEATURES)
        last = mixture.hidden_layers(spec, inputs, range(self.first, spec.depth))
        self.head = MemberDense(len(TYPICAL) * len(mixture.PHASES), name="shift")
        self.network = keras.Model(inputs, [last, self.head(last)])
        self.unfrozen = {k: v for k, v in export_weights(self.network).items() if k.startswith("hidden")}
        start = {name: np.tile(saved.arrays[name], (heads, 1, 1)) for name in self.unfrozen}
        import_weights(self.network, SavedModel(saved.config, export_weights(self.network) | start))

    def run_base(self, observed: np.ndarray) -> dict[str, np.ndarray]:
        """`frozen` and `last` features and each phase's raw outputs, as [stars, members, features]."""
        inputs = ops.repeat(mixture.encode(observed)[None], self.spec.members, 0)
        return {k: ops.convert_to_numpy(v).transpose(2, 0, 1).copy() for k, v in self.base(inputs).items()}

    def whiten_on(self, last: np.ndarray) -> None:
        """Measure features in units of their spread over these stars, which makes the fit converge fast."""
        self.centre = last.mean(axis=0)[..., None]
        deviations = last.transpose(1, 2, 0).astype(float) - self.centre
        variances, axes = np.linalg.eigh(deviations @ deviations.mT / len(last))
        spread = np.sqrt(variances + 1e-5 * variances.mean(axis=1, keepdims=True))
        self.whitening = (axes.mT / spread[..., None]).astype("f4")

    def __call__(self, stars: Mapping[str, Tensor]) -> Change:
        """For rows of `run_base`."""
        last = ops.transpose(stars["last"], (1, 2, 0))
        kernel, bias = (self._by_head(weight) for weight in (self.head.kernel, self.head.bias))
        kernel, bias = self._in_feature_units(kernel, bias)
        if self.unfrozen:
            frozen = ops.tile(ops.transpose(stars["frozen"], (1, 2, 0)), (self.heads, 1, 1))
            tuned = self._by_head(self.network(frozen)[0])
            shift = kernel @ tuned
            drift = [self.saved.arrays[f"{phase}.kernel"] @ (tuned - last) for phase in mixture.PHASES]
        else:
            shift, drift = ops.einsum("hmof,mfr->hmor", kernel, last), []
        return Change(ops.reshape(shift + bias, (self.heads, self.spec.members, len(TYPICAL), 2, -1)), drift)

    def merged(self, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """The base's arrays, with the mean of these heads built in."""
        arrays = dict(self.saved.arrays)
        if not len(chosen):
            return arrays
        means = {
            name: weight.reshape(self.heads, self.spec.members, *weight.shape[1:])[chosen].mean(axis=0)
            for name, weight in export_weights(self.network).items()
        }
        kernel, bias = map(ops.convert_to_numpy, self._in_feature_units(means["shift.kernel"], means["shift.bias"]))
        for index, (phase, count) in enumerate(mixture.components(self.spec).items()):
            for part, weight in (("kernel", kernel), ("bias", bias)):
                shift = weight.reshape(self.spec.members, len(TYPICAL), 2, -1)[:, :, index]
                tuned = arrays[f"{phase}.{part}"].copy()
                tuned[:, count : 5 * count] += np.repeat(shift * IN_RAW_UNITS[:, None], count, axis=1)
                arrays[f"{phase}.{part}"] = tuned
        return arrays | {name: means[name] for name in self.unfrozen}

    def _by_head(self, tensor: Tensor) -> Tensor:
        return ops.reshape(tensor, (self.heads, self.spec.members, tensor.shape[1], -1))

    def _in_feature_units(self, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        kernel = GAIN * ops.einsum("...mof,mfg->...mog", kernel, self.whitening)
        return kernel, GAIN * bias - ops.sum(kernel * self.centre.mT, axis=-1, keepdims=True)
