"""Models of mass and age."""

import logging
import sys
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stelnet_tf.errors import StelnetError
from stelnet_tf.models.base import Model
from stelnet_tf.stars.catalogue import Measurements, measure
from stelnet_tf.stars.given import given_stars
from stelnet_tf.stars.inputs import cannot_use, keras_inputs, observations, unusable
from stelnet_tf.stars.isochrone_table import isochrone_table
from stelnet_tf.stars.photometry.corrections import Corrections
from stelnet_tf.stars.posterior.prior_change import Prior
from stelnet_tf.stars.tracks.assumed import grids_of
from stelnet_tf.stars.tracks.grid import TrackGrid
from stelnet_tf.zoo.format.folder import SavedModel

if TYPE_CHECKING:
    import keras

    from stelnet_tf.stars.exact.fitting import Fitter
    from stelnet_tf.stars.posterior.inference import Inference
    from stelnet_tf.stars.posterior.own_prior import LivingStars
    from stelnet_tf.stars.posterior.stars import Posterior
    from stelnet_tf.tables.source import TableSource

log = logging.getLogger("stelnet_tf")


class StellarModel(Model):
    """A model that gives the masses and ages of stars. Get one from `stelnet_tf.load`.

    Examples:
        >>> model = stelnet_tf.load()
        >>> model.predict(teff=5772, teff_err=50, lum=1, lum_err=0.03).summary()
    """

    def __init__(self, saved: SavedModel) -> None:
        super().__init__(saved)
        self._lock = threading.Lock()
        self._under = lru_cache(maxsize=8)(
            lambda prior, _: self.inference.under(self._allowed(prior, warn=True))
        )
        self._fitter = lru_cache(maxsize=2)(lambda prior, _: self._build_fitter(prior))

    @cached_property
    def inference(self) -> "Inference":
        from stelnet_tf.stars.programs import build_inference

        if self.config.prior is None:
            log.warning(
                "%s follows the 2021 paper: it ignores error bars, [Fe/H] and log g.", self.config.name
            )
        return build_inference(self.saved)

    @cached_property
    def prior(self) -> "LivingStars":
        """The model's own prior over [log10 age/yr, log10 mass/Msun], as a TFP distribution.

        Examples:
            >>> model.prior.sample(1000, seed=(1, 2))  # shape [1000, 2]
        """
        from stelnet_tf.stars.posterior.own_prior import prior_of

        return prior_of(self.saved)

    def predict(
        self,
        table: "TableSource | None" = None,
        *,
        columns: Mapping[str, str] | None = None,
        prior: Prior | None = None,
        phase: Literal["pre", "post"] | None = None,
        exact: bool = False,
        **values: ArrayLike | None,
    ) -> "Posterior":
        """Give the posterior of a table of stars, or of measurements given as keywords.

        Args:
            table: A DataFrame (pandas or Dask), an astropy Table, a mapping of columns or a path. It may
                also be the result of a model of spectra, to which keywords add a luminosity or magnitudes.
            columns: Standard names mapped to the table's own, such as `{"teff": "T"}`.
            prior: A change to the model's prior.
            phase: "pre" or "post". It is short for `prior=Prior(phase=...)`.
            exact: Fit each star by importance sampling on the model's tracks, with no network and no
                fine-tuning. It takes some tenths of a second a star.
            **values: In place of a table, any of the inputs as numbers or arrays [stars]: `teff` (K), `lum`
                (Lsun) or `log_l`, `feh`, `logg`, `radius` (Rsun), `density_gcc`, `numax_uhz`, `dnu_uhz`,
                `measured_mass`, `alpha_fe`, magnitudes such as `gaia_g` and `ks`, `parallax_mas` and `av`.
                Each may have a one-sigma `_err`. `stage` is "pre", "post", "rgb" or "clump", and `single`
                says that no companion adds light.

        Returns:
            The stars' posterior, in their order. For a Dask DataFrame it offers only a lazy `summary()`.

        Examples:
            >>> post = model.predict(teff=[5772, 4700], teff_err=50, log_l=[0, 1.7], log_l_err=0.03)
            >>> post.summary()[["age_gyr_p50", "mass_p50", "flag"]]
        """
        if prior is not None and not isinstance(prior, Prior):
            raise StelnetError("`prior` takes a stelnet_tf.Prior, such as Prior(weight=your_function).")
        prior = replace(prior or Prior(), phase=phase) if phase else prior
        dask = sys.modules.get("dask.dataframe")
        if dask and isinstance(table, dask.DataFrame) and not values:
            from stelnet_tf.stars.survey.partitions import predict_partitions

            return predict_partitions(self, table, columns=columns, prior=prior, exact=exact)  # type: ignore[return-value]
        with given_stars(table, values) as frame:
            stars = measure(frame, columns)
            posterior = self.posterior(stars, prior, frame.copy(deep=False), exact=exact)
        if names := unusable(stars, self.config):
            log.warning(cannot_use(self.config, names))
        return posterior

    def isochrone(
        self, age_gyr: float, feh: float = 0.0, av: float = 0.0, track_set: str | None = None
    ) -> pd.DataFrame:
        """Give the stars of one age on the tracks that the model carries.

        Args:
            age_gyr: The age in Gyr.
            feh: The initial [Fe/H].
            av: The extinction in V, in magnitudes, by which the absolute magnitudes are dimmed.
            track_set: One of `config.world.track_sets`. By default, the first.

        Returns:
            A row for each point, in order of initial `mass` (Msun), with `current_mass`, `teff` (K), `log_l`,
            `logg`, `radius` (Rsun), `density_gcc`, `eep`, and the absolute magnitude in each band.

        Examples:
            >>> stars = model.isochrone(age_gyr=0.12, feh=0.0)
            >>> colour, magnitude = stars.gaia_bp - stars.gaia_rp, stars.gaia_g
        """
        grids = self._grids
        if (track_set := track_set or next(iter(grids))) not in grids:
            raise StelnetError(
                f"{self.config.label} has no tracks {track_set!r}. Choose from {', '.join(grids)}."
            )
        return isochrone_table(grids[track_set], Corrections.of(self.saved), age_gyr, feh, av)

    def posterior(
        self,
        stars: Measurements,
        prior: Prior | None = None,
        table: pd.DataFrame | None = None,
        *,
        exact: bool = False,
    ) -> "Posterior":
        """As `predict`, for stars whose table has been read already.

        Args:
            stars: The measurements, as arrays [stars].
            prior: A change to the model's prior.
            table: The rows to put before the results in a summary, one for each star.
            exact: As for `predict`.

        Returns:
            The stars' posterior.

        Examples:
            >>> model.posterior(evaluation.measurements).results()
        """
        from stelnet_tf.stars.posterior.stars import Posterior

        if exact:
            from stelnet_tf.stars.exact.program import exact_inference

            with self._lock:
                fitter, prior = self._fitter(prior or Prior(), prior and prior.fingerprint())
            inference = exact_inference(self.saved, prior, fitter.world.prior.age_gyr)
            return Posterior(inference, None, fitter.observations(stars), table)
        with self._lock:
            inference = self._under(prior, prior.fingerprint()) if prior else self.inference
        return Posterior(inference, self.inference, observations(stars, self.saved), table)

    def keras_model(self, phase: Literal["pre", "post"] = "post", member: int = 0) -> "keras.Model":
        """One member's network for one phase, as a functional Keras model with the trained weights.

        It is a copy, made of stock layers and operations, so a saved one loads without this package.
        Unlike `predict`, it raises no flags and answers for stars off the grid too.

        Args:
            phase: "pre" or "post", the side of the zero-age main sequence.
            member: Which of the `config.network.members` networks, counting from 0.

        Returns:
            A model whose last hidden layer is `features`. It takes `likelihood` [stars, 17], which
            `keras_inputs` makes from measurements. It gives a Gaussian mixture as a dict of arrays
            [stars, components]: `log_weight`, `probit_age`, `probit_age_sd`, `log_mass` (log10 Msun),
            `log_mass_sd` and `correlation`. Probit age is the normal quantile of the age's place in
            `config.prior.age_gyr`. The softmax of the two phases' `log_evidence` [stars] gives their
            probabilities.

            A model of format 1 takes a dict of arrays [stars]: `teff` (K), `log_l` (log10 Lsun), `feh`
            and `logg`, and an `_err` for each, with NaN for what is not known.

            A paper model takes `teff` and `log_l`, and gives `log_age` (log10 yr) and `log_mass` [stars].

        Examples:
            >>> network = model.keras_model(phase="post", member=0)
            >>> radius = keras.layers.Dense(1)(network.get_layer("features").output)
            >>> with_new_head = keras.Model(network.input, radius)
        """
        from stelnet_tf.stars.programs import build_keras_model

        return build_keras_model(self.saved, phase, member)

    def keras_inputs(
        self, table: "TableSource | None" = None, **values: ArrayLike | None
    ) -> np.ndarray | dict[str, np.ndarray]:
        """Turn measurements into what `keras_model` takes.

        Args:
            table: As for `predict`.
            **values: As for `predict`.

        Returns:
            An array [stars, 17]: the mean and Cholesky factor of the likelihood of (log Teff, log L, [Fe/H],
            log mass) in solar units, then whether the star is on the RGB, in the clump, and single. A star
            that `predict` would not answer has NaN. For a model of format 1, a dict of arrays [stars].

        Examples:
            >>> model.keras_model()(model.keras_inputs(teff=5772, lum=1))["log_mass"]
        """
        with given_stars(table, values) as frame:
            return keras_inputs(measure(frame, None), self.saved)

    def metadata(self, prior: Prior | None = None, exact: bool = False) -> dict[str, str]:
        """What an output file records of its origin.

        Args:
            prior: The change of prior that was used, if any.
            exact: Whether the fit was exact.

        Returns:
            The `model`, its `version` and its `prior`, in words.

        Examples:
            >>> model.metadata()["version"]
        """
        own = self.config.prior.describe() if self.config.prior else "the phase weights of the 2021 paper"
        return {
            "model": self.config.name,
            "version": self.config.version or "none",
            "prior": f"{own}; changed to: {self._allowed(prior).describe()}" if prior else own,
        } | ({"method": "an exact fit on the model's tracks, with no network"} if exact else {})

    @cached_property
    def _grids(self) -> dict[str, TrackGrid]:
        return grids_of(self.saved)

    def _allowed(self, prior: Prior, warn: bool = False) -> Prior:
        if not self.config.prior:
            return prior
        used = prior.within(self.config.prior.age_gyr)
        if warn and used != prior:
            log.warning(
                "The model's ages end at %g and %g Gyr, so the prior is: %s.",
                *self.config.prior.age_gyr,
                used.describe(),
            )
        return used

    def _build_fitter(self, prior: Prior) -> tuple["Fitter", Prior]:
        from stelnet_tf.stars.exact.program import build_fitter

        used = self._allowed(prior, warn=True)
        return build_fitter(self.saved, used), used
