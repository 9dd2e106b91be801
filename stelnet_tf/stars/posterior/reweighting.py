"""A posterior under another prior, as a Gaussian mixture again.

Each component is multiplied by the ratio of the priors at quadrature nodes, and then stands as a few
Gaussians with the moments of its parts, from young to old.
"""

import functools
import math

import numpy as np

from stelnet_tf.kernels import (
    HALF,
    LANES,
    ONE,
    ZERO,
    Rows,
    clip,
    exp,
    f32,
    inlined,
    kernel,
    load,
    log,
    packed,
    rows,
    scratch,
    store,
)
from stelnet_tf.stars.posterior.mixture import NEGLIGIBLE, Layout, Mixture, age_at, flat, log_years, probit_at
from stelnet_tf.stars.posterior.prior_ratio import PriorRatio, cell_of, log_ratios

PARTS = 4
REACH = 20.0  # the nodes span a fall of exp(-REACH / 2) in a component's density
ZAMS_OFFSET, ZAMS_SOFTNESS = -0.05, 0.05  # in dex; the ZAMS age varies with [Fe/H]
# Past either of these, the new posterior lies where the network's is too thin to be accurate.
MAX_SQUARED_SIGMAS = 4.0  # the mean, from the old components' centres
MAX_SURPRISE = 3.0  # nats of change, beyond the new prior's own information

_FIELDS = " ".join(Mixture._fields)
_COMPONENT = rows(f"{_FIELDS} middle half_span across top total passed first second")
# A node's age is in the new prior's coordinate.
_NODE = rows("log_weight log_age age mass variance squared_sigmas log_ratio weight place")
_PROBE = rows("mass log_ratio")
_PART = rows(f"{_FIELDS} squared_sigmas log_ratio")  # at first, sums of the moments that give these


def reweighted(mixture: Mixture, layout: Layout, ratio: PriorRatio) -> tuple[Mixture, np.ndarray]:
    """The new mixture, and its strain [stars], which is above 1 where it leans on the old one's tails."""
    members, count, stars = mixture.age.shape
    found = np.empty((len(Mixture._fields) + 2, members * count, PARTS, stars), "f4")
    given, is_pre = (
        Mixture(*(packed(flat(x)) for x in mixture)),
        np.tile(np.arange(count) < layout.pre, members),
    )
    rules = _rules(bool(ratio.table.size), ratio.depends_on_mass)
    spare = tuple(map(scratch, (_COMPONENT, _NODE, _PROBE, _PART), (1, *(len(x.T) for x in rules), PARTS)))
    _split(given, is_pre, packed(layout.age_limits), ratio, *rules, spare, found)
    *parts, squared_sigmas, log_ratio = found.reshape(len(found), members, -1, stars)

    # Each member keeps its share, so that no one's heavy tail takes over.
    log_weight, top = parts[0], parts[0].max(1, keepdims=True)
    log_weight -= top
    weight = np.exp(log_weight.clip(NEGLIGIBLE, 0))
    total = weight.sum(1) * members
    log_weight -= np.log(total)[:, None]
    squared_sigmas, log_ratio = (((weight * x).sum(1) / total).sum(0) for x in (squared_sigmas, log_ratio))
    surprise = log_ratio - (top[:, 0] + np.log(total)).mean(0) - ratio.information
    return Mixture(*parts), np.maximum(squared_sigmas / MAX_SQUARED_SIGMAS, surprise / MAX_SURPRISE)


@functools.cache
def _rules(tabulated: bool, depends_on_mass: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places and shares [2, nodes] of the quadrature along a component's ridge, and across it."""
    along = np.polynomial.legendre.leggauss(40 if tabulated else 16)
    places, shares = np.polynomial.hermite_e.hermegauss((7 if tabulated else 3) if depends_on_mass else 1)
    return packed(along), packed([places, shares / shares.sum()])


@kernel
def _split(
    mixture: Mixture,
    is_pre: np.ndarray,
    own_limits: np.ndarray,
    ratio: PriorRatio,
    along: np.ndarray,
    across: np.ndarray,
    spare: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    components, nodes, probes, parts = spare
    own = components[0]
    for start in range(0, out.shape[3], LANES):
        for k in range(len(is_pre)):
            targets = own.log_weight, own.age, own.mass, own.age_sd, own.mass_sd, own.correlation
            for field in range(len(targets)):
                load(targets[field], mixture[field][k], start)
            _span(own, ratio.probit_limits[0], ratio.probit_limits[1])
            for n in range(len(nodes)):
                _place(own, along[0, n], along[1, n], own_limits, ratio.age_limits, nodes[n])
                if not is_pre[k]:
                    _cut_at_zams(ratio, nodes[n])
                _weigh(own, ratio, across, probes, nodes[n])
            _add_moments(own, nodes, parts)
            for index in range(PARTS):
                x = parts[index]
                _to_gaussian(own, nodes[len(nodes) // 2 - 1], x)
                found = (
                    x.log_weight,
                    x.age,
                    x.mass,
                    x.age_sd,
                    x.mass_sd,
                    x.correlation,
                    x.squared_sigmas,
                    x.log_ratio,
                )
                for field in range(len(found)):
                    store(found[field], out[field, k, index], start)


@inlined
def _span(own: Rows, first: float, last: float) -> None:
    """In the component's own sigmas: the allowed age nearest its centre, and the span around that."""
    for j in range(LANES):
        low, high = (first - own.age[j]) / own.age_sd[j], (last - own.age[j]) / own.age_sd[j]
        nearest = clip(ZERO, low, high)
        reach = f32(REACH) / (np.sqrt(nearest * nearest + f32(REACH)) + abs(nearest))
        low, high = clip(low - nearest, -reach, ZERO), clip(high - nearest, ZERO, reach)
        own.middle[j], own.half_span[j] = nearest + HALF * (low + high), HALF * (high - low)
        own.log_weight[j] += log(own.half_span[j] * f32(1 / math.sqrt(2 * math.pi)))
        own.across[j] = own.mass_sd[j] * np.sqrt(ONE - own.correlation[j] * own.correlation[j])


@inlined
def _place(own: Rows, place: float, share: float, old: np.ndarray, new: np.ndarray, node: Rows) -> None:
    """A node on the component's ridge. `old` and `new` are the priors' limits, in Gyr."""
    youngest, oldest, new_youngest, new_oldest, log_share = old[0], old[1], new[0], new[1], log(share)
    for j in range(LANES):
        sigmas = own.middle[j] + own.half_span[j] * place
        node.age[j] = age_at(own.age[j] + own.age_sd[j] * sigmas, youngest, oldest)
        node.mass[j] = own.mass[j] + own.correlation[j] * own.mass_sd[j] * sigmas
        node.squared_sigmas[j] = sigmas * sigmas
        node.log_weight[j] = own.log_weight[j] + log_share - HALF * sigmas * sigmas
    for j in range(LANES):
        node.log_age[j], node.age[j] = (
            log_years(node.age[j]),
            probit_at(node.age[j], new_youngest, new_oldest),
        )


@inlined
def _cut_at_zams(ratio: PriorRatio, node: Rows) -> None:
    """A prior for young ages would otherwise inflate a post-ZAMS Gaussian's tail."""
    zams, lightest, heaviest = ratio.zams, ratio.log_mass_limits[0], ratio.log_mass_limits[1]
    cells = len(zams) - 1
    for j in range(LANES):
        cell = cell_of(node.mass[j], lightest, heaviest, cells)
        past = clip((node.mass[j] - lightest) * (f32(cells) / (heaviest - lightest)) - f32(cell), ZERO, ONE)
        node.place[j] = zams[cell] + past * (zams[cell + np.uint32(1)] - zams[cell])
    for j in range(LANES):
        early = (node.place[j] + f32(ZAMS_OFFSET) - node.log_age[j]) * f32(1 / ZAMS_SOFTNESS)
        node.log_weight[j] -= (early if early > 0 else ZERO) + log(ONE + exp(-abs(early)))


@inlined
def _weigh(own: Rows, ratio: PriorRatio, rule: np.ndarray, probes: np.ndarray, node: Rows) -> None:
    """Across the ridge: the log of the mean ratio, and the new mean and variance of mass."""
    if len(probes) == 1:
        log_ratios(ratio, node.log_age, node.mass, node.log_ratio)
        for j in range(LANES):
            node.log_weight[j] += node.log_ratio[j]
            node.variance[j] = own.across[j] * own.across[j]
        return
    for j in range(LANES):
        own.top[j], own.total[j], own.first[j], own.second[j] = f32(-np.inf), ZERO, ZERO, ZERO
    for i in range(len(probes)):
        probe, place = probes[i], rule[0, i]
        for j in range(LANES):
            probe.mass[j] = node.mass[j] + place * own.across[j]
        log_ratios(ratio, node.log_age, probe.mass, probe.log_ratio)
        _raise(own.top, probe.log_ratio)
    for i in range(len(probes)):
        probe, place, share = probes[i], rule[0, i], rule[1, i]
        for j in range(LANES):
            weight = share * exp(probe.log_ratio[j] - own.top[j])
            own.total[j] += weight
            own.first[j] += weight * place
            own.second[j] += weight * place * place
    for j in range(LANES):
        offset = own.first[j] / own.total[j]
        variance = clip(own.second[j] / own.total[j] - offset * offset, f32(0.05), f32(np.inf))
        node.log_ratio[j] = own.top[j] + log(own.total[j])
        node.log_weight[j] += node.log_ratio[j]
        node.mass[j] += offset * own.across[j]
        node.variance[j] = variance * own.across[j] * own.across[j]
        node.squared_sigmas[j] += offset * offset


@inlined
def _add_moments(own: Rows, nodes: np.ndarray, parts: np.ndarray) -> None:
    """About the middle node, to spare a cancellation. The parts overlap, so that their sum has no steps."""
    middle = nodes[len(nodes) // 2]
    for j in range(LANES):
        own.top[j], own.total[j], own.passed[j] = f32(-np.inf), ZERO, ZERO
        own.age[j], own.mass[j] = middle.age[j], middle.mass[j]
    for index in range(PARTS):
        x = parts[index]
        for j in range(LANES):
            x.log_weight[j] = x.age[j] = x.mass[j] = x.age_sd[j] = x.mass_sd[j] = x.correlation[j] = ZERO
            x.squared_sigmas[j] = x.log_ratio[j] = ZERO
    for n in range(len(nodes)):
        _raise(own.top, nodes[n].log_weight)
    for n in range(len(nodes)):
        node = nodes[n]
        for j in range(LANES):
            node.weight[j] = exp(clip(node.log_weight[j] - own.top[j], f32(-30), ZERO))
            own.total[j] += node.weight[j]
    for n in range(len(nodes)):
        node = nodes[n]
        for j in range(LANES):
            passed = (own.passed[j] + HALF * node.weight[j]) / own.total[j]
            own.passed[j] += node.weight[j]
            node.place[j] = clip(f32(PARTS) * passed - HALF, ZERO, f32(PARTS - 1))
        for index in range(PARTS):
            sums = parts[index]
            for j in range(LANES):
                weight = node.weight[j] * clip(ONE - abs(node.place[j] - f32(index)), f32(1e-6), ONE)
                age, mass = node.age[j] - own.age[j], node.mass[j] - own.mass[j]
                sums.log_weight[j] += weight
                sums.age[j] += weight * age
                sums.mass[j] += weight * mass
                sums.age_sd[j] += weight * age * age
                sums.mass_sd[j] += weight * (mass * mass + node.variance[j])
                sums.correlation[j] += weight * age * mass
                sums.squared_sigmas[j] += weight * node.squared_sigmas[j]
                sums.log_ratio[j] += weight * node.log_ratio[j]


@inlined
def _raise(top: np.ndarray, row: np.ndarray) -> None:
    for j in range(len(top)):
        top[j] = row[j] if row[j] > top[j] else top[j]


@inlined
def _to_gaussian(own: Rows, neighbour: Rows, sums: Rows) -> None:
    """In place. `neighbour` is the node before the middle one, and shows what the nodes can resolve."""
    for j in range(LANES):
        scale, finest = ONE / sums.log_weight[j], f32(0.25) * abs(own.age[j] - neighbour.age[j]) + f32(1e-4)
        age, mass = scale * sums.age[j], scale * sums.mass[j]
        age_sd = np.sqrt(clip(scale * sums.age_sd[j] - age * age, finest * finest, f32(np.inf)))
        mass_sd = np.sqrt(clip(scale * sums.mass_sd[j] - mass * mass, f32(1e-8), f32(np.inf)))
        correlation = (scale * sums.correlation[j] - age * mass) / (age_sd * mass_sd)
        sums.log_weight[j] = own.top[j] + log(sums.log_weight[j])
        sums.age[j], sums.mass[j] = own.age[j] + age, own.mass[j] + mass
        sums.age_sd[j], sums.mass_sd[j] = age_sd, mass_sd
        sums.correlation[j] = clip(correlation, f32(-0.9995), f32(0.9995))
        sums.squared_sigmas[j], sums.log_ratio[j] = scale * sums.squared_sigmas[j], scale * sums.log_ratio[j]
