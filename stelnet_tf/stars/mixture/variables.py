"""Any sum of the variables beside age and mass, from the raw outputs of the heads for the state.

Each variable is a weighted sum of an Extension's numbers, with weights that depend on the star alone. So the
weights are combined first, and the components' large arrays are gone through once for each quantity.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np

from stelnet_tf.kernels import ZERO, kernel, packed
from stelnet_tf.stars.mixture.inputs import Told
from stelnet_tf.stars.mixture.network import (
    CROSS_SCALE,
    MASS_LOSS_UNIT,
    Known,
    all_numbers,
    components,
    extension_places,
    extension_size,
    own_width,
)
from stelnet_tf.stars.posterior.linear import Linear, combined
from stelnet_tf.stars.state import SIZE, State, slopes
from stelnet_tf.zoo.format.folder import SavedModel
from stelnet_tf.zoo.format.stellar import LikelihoodNetwork


def numbers_for(variables: Iterable[str], spec: LikelihoodNetwork) -> int:
    """How many of an Extension's numbers these need. Each rests only on those before it."""
    order = (*State._fields, "kept")
    return max((order.index(x) + 1 if x in order else all_numbers(spec) for x in variables), default=0)


def with_first_numbers(saved: SavedModel, spec: LikelihoodNetwork, numbers: int) -> SavedModel:
    """The largest layers, less the outputs for any later numbers."""
    size, arrays = extension_size(all_numbers(spec)), dict(saved.arrays)
    means, loadings = extension_places(size)
    kept = [*means[:numbers], *(place for row in loadings[:numbers] for place in row)]
    for (phase, count), part in product(components(spec).items(), ("kernel", "bias")):
        whole = saved.array(name := f"state_{phase}.{part}", (spec.members, size * count, None))
        arrays[name] = whole.reshape(spec.members, size, -1)[:, kept].reshape(
            spec.members, -1, whole.shape[2]
        )
    return SavedModel(saved.config, arrays)


class Extended:
    """A `linear.Variables`. `raw` holds each phase's outputs as [members, places, components, stars].

    `moved` [members, components, stars] is how far tuning has shifted each component's log mass.
    """

    def __init__(self, raw: Sequence[np.ndarray], told: Told, known: Known, moved: np.ndarray | None) -> None:
        self._raw, self._known, self._moved = raw, known, moved
        self._places, self._factors = _tables(raw[0].shape[1])
        for outputs in raw:
            for place in self._places.max(axis=1):
                outputs[:, place] = own_width(outputs[:, place])
        self._weights = _weights(told, known, len(self._places))

    def __call__(self, terms: Mapping[str, float], fully: bool) -> Linear:
        offset, weights = combined((slope, self._weights[name]) for name, slope in terms.items())
        used = [i for i, x in enumerate(weights[: len(self._places)]) if np.any(x)]
        rows = packed([np.broadcast_to(weights[i], self._known.rgb.shape) for i in used])
        members, _, _, stars = self._raw[0].shape
        columns = self._places.shape[1] if fully else 4
        found = np.empty((columns, members, sum(x.shape[2] for x in self._raw), stars), "f4")
        first, tables = 0, (self._places[used], self._factors[used])
        for outputs in self._raw:
            _weigh(outputs, *tables, rows, first, np.empty(stars, "f4"), found)
            first += outputs.shape[2]
        mean, *loadings = found
        mean += offset
        if self._moved is not None:
            # The current mass follows the initial one, by a path that leaves what was measured as it is.
            along = slopes("measured_mass")
            path = sum(x * y for x, y in zip(weights, self._known.loadings(along), strict=False))
            mean += self._moved * (path / self._known.mass_variance)
        return Linear(mean, [*loadings, *weights[len(self._places) :]])


def _weights(told: Told, known: Known, numbers: int) -> dict[str, Linear]:
    """Each variable's loadings on the extension's numbers, and then on the place's own two unit Gaussians."""
    state = [Linear(known.centre(unit), known.loadings(unit)) for unit in np.eye(SIZE)]
    found = State(*state)._asdict() | {"kept": Linear(0.0, [0.0] * SIZE + [MASS_LOSS_UNIT])}
    found["feh"] = combined([(1.0, found["feh"])], -told.enrichment)

    if numbers > SIZE + 1:  # the magnitudes hold any companion's light too
        state[:2] = (Linear(mean, [0.0] * (numbers - 2) + loadings) for mean, loadings in state[:2])
    *regressions, modulus_sd, dust_along, dust_across = told.place
    for i, (name, own) in enumerate({"modulus": [modulus_sd], "dust": [dust_along, dust_across]}.items()):
        offset, *along = regressions[i * (1 + SIZE) : (i + 1) * (1 + SIZE)]
        apart = Linear(0.0, [0.0] * numbers + own)
        found[name] = combined([*zip(along, state, strict=True), (1.0, apart)], offset)
    return found


@cache
def _tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """[numbers, mean and loadings]: where each lies among the raw outputs, and what multiplies it."""
    means, loadings = extension_places(size)
    places, factors = (np.zeros((len(means), 1 + len(loadings[-1])), kind) for kind in (np.intp, "f4"))
    for i, (mean, row) in enumerate(zip(means, loadings, strict=True)):
        places[i, : 1 + len(row)], factors[i, : 1 + len(row)] = (mean, *row), CROSS_SCALE
        factors[i, [0, len(row)]] = 1
    return places, factors


@kernel
def _weigh(
    raw: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    first: int,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Loadings for which `out` has no room join its last one, in quadrature."""
    (members, _, components, stars), merging = raw.shape, len(out) < places.shape[1]
    for member in range(members):
        for k in range(components):
            last = out[-1, member, first + k]
            for j in range(stars):
                last[j] = ZERO
            for column in range(places.shape[1]):
                joins = merging and column >= len(out) - 1
                total = spare if joins else out[column, member, first + k]
                for j in range(stars):
                    total[j] = ZERO
                for i in range(len(places)):
                    factor, weight, given = factors[i, column], weights[i], raw[member, places[i, column], k]
                    for j in range(stars if factor else 0):
                        total[j] += factor * weight[j] * given[j]
                for j in range(stars if joins else 0):
                    last[j] += spare[j] * spare[j]
            for j in range(stars if merging else 0):
                last[j] = np.sqrt(last[j])
