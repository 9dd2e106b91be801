"""Systems of a few stars, by a plain sum over a library of isochrones.

With so few stars it matters little which errors they share, so each star is given them all as its own. Many
systems can then be compared with one library at once.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from stelnet_tf.stars.coeval import errors
from stelnet_tf.stars.coeval.library import Library
from stelnet_tf.stars.coeval.members import Members, rough_states
from stelnet_tf.stars.coeval.neighbours import Block
from stelnet_tf.stars.coeval.priors import SystemPrior
from stelnet_tf.stars.coeval.results import SIGMAS, Found, Placed, by_mass, placed, quantiles
from stelnet_tf.stars.coeval.setting import Setting, part
from stelnet_tf.stars.photometry.place import Gaussian, cut_at_zero
from stelnet_tf.stars.posterior.flags import Flag
from stelnet_tf.threads import on_every_core

CHUNK = 2048  # stars whose likelihoods are held at once
PIECE = 8000  # points that are matched at once
DRAWS = 100  # the fewest isochrones that stand for a star's posterior, for its mass
WORST_MATCH = 1e-5  # of the kernel; a star with no better one is on no isochrone at all
OUTSIDERS = 0.02


class Population(NamedTuple):
    """A prior, on the cells of a library."""

    true_ages: np.ndarray  # [ages, fine cells]
    of_feh: np.ndarray
    chances: np.ndarray  # [cells]
    per_star: np.ndarray  # [cells]: a factor on the likelihood of each star

    @classmethod
    def of(cls, prior: SystemPrior, library: Library) -> Self:
        true_ages, log_of_feh = prior.true_ages(library.ages), prior.log_of_feh(library.fehs)
        of_feh = np.exp(log_of_feh - log_of_feh.max()) * library.feh_widths
        chances = np.outer(true_ages.sum(axis=1), of_feh).ravel()
        # The field's prior is on births, as a single star's is. The other is on the systems that are seen.
        per_star = 1 / library.living if prior.change.flat_in_log_age else np.ones(len(chances))
        return cls(true_ages, of_feh, chances / chances.sum(), per_star)


def fit_pairs(setting: Setting, rows: np.ndarray, found: Found) -> None:
    """Fill in `found` for the systems of these stars, which are in order of system."""
    library, systems = Library.of(setting), setting.system_of[rows]
    for chunk in np.split(rows, np.unique(np.searchsorted(systems, systems[CHUNK::CHUNK]))):
        _fit(library, setting, chunk, found)


def _fit(library: Library, setting: Setting, rows: np.ndarray, found: Found) -> None:
    systems, starts, system_of, sizes = np.unique(
        setting.system_of[rows], return_index=True, return_inverse=True, return_counts=True
    )
    av = cut_at_zero(part(setting.av, rows))
    members, dust = _members(setting, rows, av, sizes[system_of])
    blocks, population = library.neighbours.blocks(members), Population.of(setting.prior, library)

    likelihood, fits = _likelihoods(library, members, blocks)
    likelihood *= population.per_star
    # An outsider is a star of some other system.
    likelihood = np.where(fits[:, None], likelihood / (likelihood @ population.chances + 1e-300)[:, None], 1)
    either = (1 - OUTSIDERS) * likelihood + OUTSIDERS
    joint = np.multiply.reduceat(either, starts)
    as_member = (1 - OUTSIDERS) * likelihood / either
    posterior = joint * population.chances
    posterior /= posterior.sum(axis=1, keepdims=True)
    membership = (posterior[system_of] * as_member).sum(axis=1) * fits
    counted = np.add.reduceat(fits, starts, dtype=int)
    whole = (posterior * np.multiply.reduceat(as_member, starts)).sum(axis=1)
    # The chance that two or more of up to three stars belong.
    found.coeval[systems] = np.where(counted == 3, np.add.reduceat(membership, starts) - 1 - whole, whole)
    found.coeval[systems[counted == 0]] = np.nan
    found.member[rows] = membership
    found.flags[rows] |= Flag.OFF_GRID.where(~fits)

    joint = joint.reshape(len(systems), len(library.ages), -1)
    found.age[systems] = (joint @ population.of_feh) @ population.true_ages
    found.feh[systems] = quantiles(library.feh_edges, posterior.reshape(joint.shape).sum(axis=1))

    gain = av.sd[:, None] ** 2 * (members.precision @ dust.T[..., None])[..., 0]
    others = posterior[system_of] / either
    (found.log_mass[rows], found.binary[rows]), shift, spread = _placed(
        library, members, blocks, others * population.per_star, others * likelihood, gain
    )

    # Each star's posterior of Av holds the prior once, so all but one of those are divided out.
    variance = (av.sd**2 * (1 - (gain * dust.T).sum(axis=1)) + spread).clip(1e-8, av.sd**2)
    weight = np.where(fits, 1 / variance, av.sd**-2), (1 - 1 / sizes[system_of]) * av.sd**-2
    precision = np.add.reduceat(weight[0] - weight[1], starts)
    mean = np.add.reduceat(weight[0] * (av.mean + shift * fits) - weight[1] * av.mean, starts) / precision
    found.av[systems] = (mean[:, None] + SIGMAS / np.sqrt(precision)[:, None]).clip(0)
    centre = part(setting.distances.centre, rows[starts])
    found.modulus[systems] = (
        centre.mean[:, None] + SIGMAS * np.hypot(centre.sd, setting.distances.centring[rows[starts]])[:, None]
    )


def _likelihoods(library: Library, members: Members, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
    """Each star's on each isochrone [stars, cells], and whether it lies on any."""
    likelihood, best = np.zeros((len(members), len(library.living))), np.zeros(len(members))

    def add(stars: np.ndarray, points: np.ndarray) -> None:
        some = members.take(stars)
        for piece in np.array_split(points, len(points) // PIECE + 1):
            near, cells = library.sequence.take(piece), library.cell_of[piece]
            kernel, first = some.match(near)[0], np.flatnonzero(np.diff(cells, prepend=-1))
            best[stars] = np.maximum(best[stars], kernel.max(axis=1))
            kernel *= near.weight
            likelihood[stars[:, None], cells[first]] += np.add.reduceat(kernel, first, axis=1)

    on_every_core(add, blocks)
    return likelihood, best > WORST_MATCH


def _placed(
    library: Library,
    members: Members,
    blocks: list[Block],
    others: np.ndarray,
    own: np.ndarray,
    gain: np.ndarray,
) -> tuple[Placed, np.ndarray, np.ndarray]:
    """Each star's place, and the mean and variance of `gain` [stars, names] times its residuals.

    `others` [stars, cells] is the posterior of its system's isochrone, given only the other stars, and `own`
    is that given the star too.
    """
    others = (others / others.max(axis=1, keepdims=True)).clip(1e-9)
    own = own / (own.sum(axis=1, keepdims=True) + 1e-300)
    found = Placed(np.full((len(members), len(SIGMAS)), np.nan), np.full(len(members), np.nan))
    shift, spread = np.zeros((2, len(members)))

    def place(stars: np.ndarray, points: np.ndarray) -> None:
        # Unlikely isochrones are thinned, and those that are kept count for more.
        share = (DRAWS * own[stars].max(axis=0)).clip(1e-9, 1)
        kept = np.diff(np.floor(share.cumsum() + 0.5), prepend=0) > 0
        if not len(points := points[kept[library.cell_of[points]]]):
            return
        points = points[by_mass(library.sequence.take(points))]
        near = library.sequence.take(points)
        chances = members.take(stars).match(near)[0].clip(1e-15)
        chances *= near.weight
        chances *= (others[stars] / share).astype("f4").take(library.cell_of[points], axis=1)
        found.log_mass[stars], found.binary[stars] = placed(near, chances)
        if gain.any():
            guess = gain[stars].astype("f4") @ near.values
            total = chances.sum(axis=1) + 1e-37
            chances *= guess
            mean = chances.sum(axis=1) / total
            shift[stars] = np.nansum(gain[stars] * members.values[stars], axis=1) - mean
            spread[stars] = np.einsum("sp,sp->s", chances, guess) / total - mean**2

    on_every_core(place, blocks)
    return found, shift, spread


def _members(
    setting: Setting, rows: np.ndarray, av: Gaussian, size: np.ndarray
) -> tuple[Members, np.ndarray]:
    """The stars less their likely dust, and how Av moves their readings."""
    seen, instrument, own = setting.seen.take(rows), setting.instrument, part(setting.distances.own, rows)
    modulus = Gaussian(own.mean, np.hypot(own.sd, np.nan_to_num(setting.distances.centre.sd[rows])))
    state = rough_states(seen, instrument, modulus, part(setting.av, rows)).mean
    moves, dust = instrument.slopes(state, av.mean)
    members = Members.of(seen, instrument, modulus)
    members = replace(
        members, values=members.values - (instrument.single(state, av.mean) - instrument.single(state, 0.0)).T
    )
    shared = errors.shared_errors(state, moves, instrument, 0.0)
    # Two measurements of [Fe/H] on one scale do not halve the error of that scale.
    shared[:, np.array(instrument.names) == "feh"] *= np.sqrt(size)
    members = members.widened(
        np.concatenate([errors.own_errors(state, moves, dust, 0.0), shared, [dust * av.sd]])
    )
    return members, dust
