"""The common age of each system in a table."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.catalogue import measure
from stelnet_tf.stars.catalogue.labels import read_systems
from stelnet_tf.stars.coeval.fitting import as_tables, fit_systems
from stelnet_tf.stars.coeval.inputs import preferring_magnitudes
from stelnet_tf.stars.coeval.plot import plot_system
from stelnet_tf.stars.coeval.priors import SystemPrior, known
from stelnet_tf.stars.coeval.results import Found
from stelnet_tf.stars.coeval.sets import TrackSets
from stelnet_tf.stars.coeval.setting import Setting
from stelnet_tf.stars.given import given_stars
from stelnet_tf.stars.model import StellarModel
from stelnet_tf.stars.photometry.corrections import AV_RANGE
from stelnet_tf.stars.posterior.prior_change import Prior
from stelnet_tf.stars.quantities import unit_of
from stelnet_tf.tables import join_results
from stelnet_tf.zoo import resolve
from stelnet_tf.zoo.format.folder import SavedModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from stelnet_tf.stars.posterior.stars import Posterior
    from stelnet_tf.tables.source import TableSource

MAX_MEMBERS = 5_000
STAND_IN = "mist"  # for a model from before models carried their tracks

log = logging.getLogger("stelnet_tf")
_sets_of: WeakKeyDictionary[StellarModel, TrackSets] = WeakKeyDictionary()


@dataclass(frozen=True)
class CommonAges:
    """What `stelnet_tf.coeval` finds.

    Attributes:
        systems: A row for each system: `stars`, the quantiles of its age (Gyr), [Fe/H], Av (mag) and distance
            (pc), a second age if two fit, and a `flag` with its `reason`.
        members: The input, with its system's age, each star's initial mass (Msun), `p_member` and `p_binary`.
        system_of: Each star's row in `systems`.
        model: The `name@version` of the model whose tracks and colours were used.

    Examples:
        >>> found = stelnet_tf.coeval(stelnet_tf.example("cluster"))
        >>> found.members.query("p_member < 0.5")
    """

    systems: pd.DataFrame
    members: pd.DataFrame
    system_of: np.ndarray
    model: str
    _setting: Setting = field(repr=False)
    _found: Found = field(repr=False)
    _predict: Callable[[], "Posterior"] = field(repr=False)

    @cached_property
    def posterior(self) -> "Posterior":
        """Each star's posterior as if it were alone, as `predict` gives it. The fit does not use it."""
        return self._predict()

    def plot(self, system: str | None = None) -> "Figure":
        """Draw a system's colour-magnitude or HR diagram, with its isochrone, and the posterior of its age.

        Args:
            system: A name from `systems`. By default the first.

        Returns:
            A Matplotlib figure.

        Examples:
            >>> found.plot().savefig("cluster.png")
        """
        rows = np.flatnonzero(self.systems.system == system) if system else np.array([0])
        if not len(rows):
            raise StelnetError(f"There is no system {system!r}. Choose one from `systems`.")
        return plot_system(self._setting, self._found, rows[0], self.systems.iloc[rows[0]])


def common_ages(
    model: StellarModel,
    table: "TableSource",
    columns: Mapping[str, str] | None,
    change: Prior,
    feh: tuple[float | None, float | None],
    av: tuple[float | None, float | None],
) -> CommonAges:
    """`feh` and `av` are each a known value and its error, or None."""
    saved = _with_tracks(model)
    sets = _sets_of[model] = _sets_of.get(model) or TrackSets(saved)
    prior = SystemPrior(
        change,
        sets,
        known("feh", *feh, sets.feh_limits),
        known("av", *av, (0, AV_RANGE[1])),
    )
    with given_stars(table) as frame:
        if frame.empty:
            raise StelnetError("The table has no rows. Give one for each star.")
        stars, names = measure(frame, columns), read_systems(frame, columns)
        # A star with an empty cell belongs with no other.
        keys = (
            np.where(names == "", np.arange(len(names)), -1) if (names != "").any() else -np.ones(len(names))
        )
        system_of = pd.factorize(pd.MultiIndex.from_arrays([names, keys]))[0]
        if np.bincount(system_of).max() > MAX_MEMBERS:
            raise StelnetError(
                f"A system may have up to {MAX_MEMBERS:,} stars. Name each star's in a column `system`."
            )

    setting = Setting.of(
        saved, sets, prior, preferring_magnitudes(stars, system_of, columns or {}), system_of
    )
    found = fit_systems(setting)
    systems, members = as_tables(setting, found)
    systems.insert(0, "system", names[np.unique(system_of, return_index=True)[1]])
    systems["prior"] = members["prior"] = prior.describe()
    alone = partial(model.posterior, stars, None, frame)
    return CommonAges(
        systems, join_results(frame, members, unit_of), system_of, saved.config.label, setting, found, alone
    )


def _with_tracks(model: StellarModel) -> SavedModel:
    if model.config.prior is None:
        raise StelnetError(f"{model.config.name} has no tracks to fit a system with. Use the default model.")
    if model.config.world:
        return model.saved
    saved = resolve(STAND_IN)
    log.warning("%s carries no tracks, so those of %s are used.", model.config.label, saved.config.label)
    return saved
