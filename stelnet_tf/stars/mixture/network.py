"""Networks that give the posterior from the likelihood of a star's state, whatever was measured.

Each side of the ZAMS is a Gaussian mixture over probit age and log mass. Probit age is the normal quantile
of the age's place in the prior's range. It keeps ages physical, and makes the age of a star that the data
say nothing about exactly one Gaussian. A second head extends each Gaussian to the state.

The members of the ensemble share a trunk, and each has its own heads.
"""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stelnet_tf.learning.architecture import Activation, Layer, Layers, residual_chain
from stelnet_tf.learning.ops import Tensor, ops_of
from stelnet_tf.stars.mixture.bumps import bumps
from stelnet_tf.stars.quantities import PHASES
from stelnet_tf.stars.state import LOWER, SIZE, State, slopes
from stelnet_tf.zoo.format.stellar import LikelihoodNetwork

if TYPE_CHECKING:
    import keras

FEATURES = 36
PER_COMPONENT, PER_PHASE = 6, 3
SHIFTED = ("age", "mass", "log_age_sd", "log_mass_sd")
MASS_LOSS_UNIT = 0.01  # dex
CROSS_SCALE = 0.5  # an extension's loadings, but for each number's own, over the raw outputs


@dataclass(frozen=True)
class Known:
    """The rows of `conditioning.network_inputs`, by name."""

    mean: State[Tensor]
    root: dict[tuple[int, int], Tensor]  # the covariance's lower Cholesky factor
    rgb: Tensor
    clump: Tensor
    single: Tensor

    @classmethod
    def of(cls, inputs: Tensor, axis: int = -2) -> "Known":
        *numbers, rgb, clump, single = ops_of(inputs).unstack(inputs, axis=axis)
        root = dict(zip(zip(*(x.tolist() for x in LOWER), strict=True), numbers[SIZE:], strict=True))
        return cls(State(*numbers[:SIZE]), root, rgb, clump, single)

    def centre(self, along: np.ndarray) -> Tensor:
        return _sum_of(zip(along.tolist(), self.mean, strict=True))

    def loadings(self, along: np.ndarray) -> list[Tensor]:
        """How `along @ state` follows each of the likelihood's independent unit Gaussians."""
        steps = along.tolist()
        return [
            _sum_of((steps[i], self.root[i, j]) for i in range(j, SIZE))
            for j in range(SIZE)
            if any(steps[j:])
        ]

    def width(self, along: np.ndarray) -> Tensor:
        return ops_of(self.rgb).sqrt(sum((x**2 for x in self.loadings(along)), 1e-14))

    @cached_property
    def mass_variance(self) -> Tensor:
        return self.width(slopes("measured_mass")) ** 2

    def mass_unit(self) -> Tensor:
        """In dex. The better the mass is measured, the finer the networks' steps away from that value."""
        return ops_of(self.rgb).sqrt(0.6 * self.mass_variance + 0.06**2)

    def tracks_share(self) -> Tensor:
        """How far the mass rests on the tracks. Tuning corrects those, and leaves a measured mass alone."""
        return self.mass_variance / (self.mass_variance + 0.04**2)


def _sum_of(terms: Iterable[tuple[float, Tensor]]) -> Tensor:
    return reduce(operator.add, (x if slope == 1 else slope * x for slope, x in terms if slope))


def encode(known: Known, axis: int = -2) -> Tensor:
    """The networks' FEATURES, on a new axis."""
    ops = ops_of(known.rgb)
    warmth, log_l, feh, log_mass = known.mean
    gravity, log_radius = known.centre(slopes("logg")), known.centre(slopes("radius"))
    typical = {
        "teff": 0.008,
        "log_l": 0.05,
        "feh": 0.12,
        "logg": 0.1,
        "radius": 0.03,
        "density_gcc": 0.1,
        "measured_mass": 0.1,
    }
    widths = {name: known.width(slopes(name)) for name in typical}
    giant_branch = -0.046 - 0.018 * log_l - 0.009 * log_l**2 - 0.055 * feh

    def zoom(offset: Tensor, width: float) -> Tensor:
        return 1.5 * offset / ops.sqrt(offset**2 + width**2)

    features = [
        (warmth - 0.04) * 4,  # `bumps` reads these two
        (log_l - 1.5) / 2,
        feh * 2,
        (log_mass - 0.2 * log_l) * 4,
        # Magnified where the tracks crowd: cool stars, the giant branch, the clump and the dwarfs.
        zoom(warmth + 0.01, 0.1),
        zoom(warmth - giant_branch, 0.04),
        zoom(log_l - 1.75, 0.3),
        zoom(gravity + 2.0, 0.3),
        zoom(log_l - 0.3, 0.7),
        zoom(gravity + 0.4, 0.4),
        zoom(log_radius - 0.2 * log_l, 0.25),
        zoom(feh, 0.3),
        zoom(log_mass - 0.1, 0.2),
        *(0.8 * ops.log(widths[name] / size) for name, size in typical.items()),
        *(
            zoom(widths[name], 2.5 * typical[name])
            for name in ("teff", "log_l", "feh", "logg", "measured_mass")
        ),
        *(0.8 * ops.log(ops.abs(known.root[i, i]) / size + 1e-9) for i, size in ((1, 0.05), (3, 0.1))),
        *(
            2 * known.root[i, j] / widths[name]
            for i, name in ((1, "log_l"), (2, "feh"), (3, "measured_mass"))
            for j in range(i)
        ),
        2 * known.rgb,
        2 * known.clump,
        known.single,
    ]
    return ops.stack(features, axis=axis)


class Phase(NamedTuple):
    """One phase's outputs: six of shape [members, components, stars], then three of [members, stars]."""

    log_weight: Tensor
    age: Tensor
    mass: Tensor
    log_age_sd: Tensor
    log_mass_sd: Tensor
    correlation: Tensor
    log_evidence: Tensor  # up to a term that both phases share
    log_misfit: Tensor  # of 3 plus the mean chi-square
    edge_logit: Tensor  # the star lies at a limit of the grid


def decode(raw: Tensor, known: Known) -> Phase:
    """`known` holds arrays [stars] or [members, stars]."""
    ops, count = ops_of(raw), (raw.shape[1] - PER_PHASE) // PER_COMPONENT
    # One split, since the gradients of many slices would each fill a whole tensor.
    logit, age, mass, age_sd, mass_sd, slant, rest = ops.split(
        raw, [count * (i + 1) for i in range(PER_COMPONENT)], axis=1
    )
    evidence, misfit, edge = ops.unstack(rest, axis=1)
    unit, centre = (ops.expand_dims(x, -2) for x in (known.mass_unit(), known.mean.log_mass))
    return Phase(
        ops.log_softmax(logit, axis=1),
        age,
        centre + unit * mass,
        ops.clip(age_sd - 1.5, -7.0, 1.0),
        ops.clip(mass_sd - 2.0, -5.5, 2.0) + ops.log(unit),
        0.9995 * ops.tanh(slant),
        4 * evidence,
        2 + 2 * misfit,
        4 * edge - 3,
    )


def shifted(phases: Sequence[Phase], shift: Tensor, known: Known) -> list[Phase]:
    """The phases after fine-tuning. `shift` is [members, SHIFTED x phases, stars], in those fields' units."""
    ops = ops_of(shift)
    parts, share = (
        ops.split(shift, len(SHIFTED) * len(phases), axis=1),
        ops.expand_dims(known.tracks_share(), -2),
    )
    return [
        phase._replace(
            **{
                name: getattr(phase, name) + (share if "mass" in name else 1) * part
                for name, part in zip(SHIFTED, parts[index :: len(phases)], strict=True)
            }
        )
        for index, phase in enumerate(phases)
    ]


def resolvable(phase: Phase) -> Phase:
    """The same, with no age so close to a limit of the prior that 32-bit floats cannot tell them apart.

    Only a star beyond the youngest or oldest track is affected, and only by parts in a thousand.
    """
    ops = ops_of(phase.age)
    age = ops.clip(phase.age, -5.3, 3.2)
    room = ops.minimum(age + 6.1, 4.2 - age)
    return phase._replace(age=age, log_age_sd=ops.minimum(phase.log_age_sd, ops.log(room / 2)))


class Extension(NamedTuple):
    """Each component's Gaussian over the state, in the likelihood's own sigmas, and over a few more numbers.

    The first of those is the log of the share of its mass that the star has kept. If there are companions,
    the last two are log Teff and log L again, with any companion's light.

    With unit Gaussians z, of which the first two make the age and the mass, number i is
    `mean[i] + sum(loadings[i][j] * z[j])`. The tensors are [members, components, stars].
    """

    mean: list[Tensor]
    loadings: list[list[Tensor]]

    def blended(self) -> "Extension | None":
        return Extension(self.mean[-2:], self.loadings[-2:]) if len(self.mean) > SIZE + 1 else None


def all_numbers(spec: LikelihoodNetwork) -> int:
    return SIZE + (3 if spec.companions else 1)


def extension_size(numbers: int) -> int:
    return 3 * numbers + numbers * (numbers + 1) // 2


def extension_places(size: int) -> Extension:
    """Where each lies among a component's `size` raw outputs."""
    numbers, places = next(n for n in range(size) if extension_size(n) == size), iter(range(size))
    mean = [next(places) for _ in range(numbers)]
    return Extension(mean, [[next(places) for _ in range(3 + i)] for i in range(numbers)])


def own_width(raw: Tensor) -> Tensor:
    """The last of each number's loadings, which must be above zero."""
    return ops_of(raw).softplus(2 * raw) + 0.004


def decode_extension(raw: Tensor, components: int) -> Extension:
    parts = ops_of(raw).split(raw, raw.shape[1] // components, axis=1)
    mean, loadings = extension_places(len(parts))
    return Extension(
        [parts[i] for i in mean],
        [[*(CROSS_SCALE * parts[i] for i in cross), own_width(parts[own])] for *cross, own in loadings],
    )


def projected(extension: Extension, known: Known, along: np.ndarray) -> tuple[Tensor, list[Tensor]]:
    """The mean of `along @ state` in each component, and its loadings on the unit Gaussians."""
    weights = [weight[..., None, :] for weight in known.loadings(along)]
    mean = known.centre(along)[..., None, :] + sum(
        w * x for w, x in zip(weights, extension.mean, strict=False)
    )
    rows = [[w * x for x in row] for w, row in zip(weights, extension.loadings, strict=False)]
    return mean, [sum(row[j] for row in rows if j < len(row)) for j in range(len(rows[-1]))]


def components(spec: LikelihoodNetwork) -> dict[str, int]:
    return dict(zip(PHASES, (spec.pre_components, spec.post_components), strict=True))


def architecture(
    spec: LikelihoodNetwork, layers: Layers, inputs: Tensor, *, own_rows: bool = False, numbers: int = 0
) -> dict[str, Tensor]:
    """Features [1, FEATURES, stars] to each phase's raw outputs, and to an Extension's of so many `numbers`.

    With `own_rows`, as in training, the stars are dealt out in equal runs, one to each member.
    """
    ops = ops_of(inputs)

    def hidden(chain: list[Layer], given: Tensor, units: int, members: int = 0) -> Tensor:
        return layers.dense(chain, given, units, Activation.SMOOTH_RELU, members)

    def for_members(shared: Tensor) -> Tensor:
        if own_rows:
            return ops.transpose(ops.reshape(shared, (shared.shape[1], spec.members, -1)), (1, 0, 2))
        return ops.repeat(shared, spec.members, axis=0)

    trunk = hidden(residual_chain("trunk", range(spec.depth), spec.depth**-0.5), inputs, spec.width)
    if own_rows:
        head = hidden([Layer("head")], for_members(trunk), spec.head_width)
    else:
        head = hidden([Layer("head")], trunk, spec.head_width, spec.members)
    counts = components(spec).items()
    outputs = {
        phase: layers.dense([Layer(phase, 0.1)], head, PER_COMPONENT * n + PER_PHASE) for phase, n in counts
    }
    if spec.tuned:
        seen = hidden([Layer("shift_head")], for_members(trunk), spec.head_width) if spec.unfrozen else head
        if spec.bumps:
            seen = ops.concatenate([seen, for_members(bumps(layers, inputs, spec.bumps))], axis=1)
        outputs["shift"] = layers.dense([Layer("shift")], seen, len(SHIFTED) * len(PHASES))
    if numbers:
        shared = hidden(
            residual_chain("state", range(2), 0.5), ops.concatenate([trunk, inputs], axis=1), spec.state_width
        )
        own = hidden(
            [Layer("state_head")], ops.concatenate([for_members(shared), head], axis=1), spec.state_width
        )
        size = extension_size(numbers)
        for phase, count in counts:
            outputs[f"state_{phase}"] = layers.dense([Layer(f"state_{phase}", 0.1)], own, size * count)
    return outputs


def build_network(
    spec: LikelihoodNetwork, *, own_rows: bool = False, extended: bool = False
) -> "keras.Model":
    from stelnet_tf.learning.layers import keras_network

    return keras_network(
        partial(architecture, spec, own_rows=own_rows, numbers=extended * all_numbers(spec)), 1, FEATURES
    )
