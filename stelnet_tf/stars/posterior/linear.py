"""Quantities that are linear in each component's unit Gaussians, the first two of which make age and mass."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from stelnet_tf.stars.posterior.mixture import Array, Limits, Mixture, to_coordinate, to_logarithm
from stelnet_tf.stars.posterior.observations import mapped


class Linear(NamedTuple):
    """`mean + sum(loadings[j] * z[j])`, with arrays that broadcast to [members, components, stars]."""

    mean: Array
    loadings: list[Array]

    @property
    def sd(self) -> Array:
        return np.sqrt(sum(loading**2 for loading in self.loadings))


# Gives a sum of `quantities.VARIABLES` other than age and mass, from their slopes. Unless it is asked to give
# it fully, as joint draws need, it may merge the loadings after the first two.
Variables = Callable[[Mapping[str, float], bool], Linear]


def combined(terms: Iterable[tuple[Array, Linear]], offset: Array = 0.0) -> Linear:
    """A weighted sum."""
    terms = list(terms)
    if len(terms) == 1 and np.isscalar(terms[0][0]) and terms[0][0] == 1:
        return Linear(offset + terms[0][1].mean, terms[0][1].loadings)
    columns = itertools.zip_longest(
        *([weight * x for x in term.loadings] for weight, term in terms), fillvalue=0.0
    )
    return Linear(
        offset + sum(weight * term.mean for weight, term in terms), [sum(column) for column in columns]
    )


def age_and_mass(mixture: Mixture) -> dict[str, Linear]:
    along, across = mixture.correlation, np.sqrt(1 - mixture.correlation**2)
    return {
        "age": Linear(mixture.age, [mixture.age_sd]),
        "mass": Linear(mixture.mass, [mixture.mass_sd * along, mixture.mass_sd * across]),
    }


def old_gaussians(
    old: Mixture, old_limits: Limits, new: Mixture, new_limits: Limits
) -> tuple[Linear, Linear]:
    """The first two unit Gaussians of `old`, in a mixture whose components are their parts, side by side."""
    (age, (age_sd,)), (mass, (along, across)) = (_repeated(x, new) for x in age_and_mass(old).values())
    younger, older = (
        to_coordinate(to_logarithm(new.age + side * new.age_sd, new_limits), old_limits) for side in (-1, 1)
    )
    first = Linear(((younger + older) / 2 - age) / age_sd, [(older - younger) / 2 / age_sd])
    return first, combined(
        [(1 / across, age_and_mass(new)["mass"]), (-along / across, first)], -mass / across
    )


def carried_over(term: Linear, new: Mixture, gaussians: tuple[Linear, Linear]) -> Linear:
    """Another prior on age and mass changes nothing about a star of given age and mass."""
    mean, loadings = _repeated(term, new)
    changed = combined(zip(loadings[:2], gaussians, strict=True), mean)
    return Linear(changed.mean, changed.loadings + loadings[2:])


def _repeated(term: Linear, new: Mixture) -> Linear:
    parts = new.age.shape[1] // term.mean.shape[1]
    return mapped(lambda x: x.repeat(parts, axis=1) if np.ndim(x) == 3 else x, term)
