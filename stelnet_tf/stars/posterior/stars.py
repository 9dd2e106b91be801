"""The posterior of a table of stars."""

import logging
import secrets
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.posterior import youth
from stelnet_tf.stars.posterior.draws import BLOCK_STARS, joint_draws
from stelnet_tf.stars.posterior.flags import answered, as_words
from stelnet_tf.stars.posterior.inference import Inference
from stelnet_tf.stars.posterior.mixture import Mixture
from stelnet_tf.stars.posterior.observations import Observations
from stelnet_tf.stars.posterior.values import value_of
from stelnet_tf.stars.quantities import (
    AGE_AND_MASS,
    QUANTITIES,
    chosen_quantiles,
    chosen_quantities,
    unit_of,
)
from stelnet_tf.stars.state import Gaussian
from stelnet_tf.stars.tracks.assumed import grids_of
from stelnet_tf.tables import join_results
from stelnet_tf.tables.frames import frame_of

if TYPE_CHECKING:
    import tensorflow as tf
    from arviz import InferenceData
    from matplotlib.figure import Figure

    from stelnet_tf.stars.posterior.distribution import AgeMassPosterior
    from stelnet_tf.stars.posterior.marginal import Marginal

log = logging.getLogger("stelnet_tf")
Names = str | Iterable[str] | None
MAX_DRAWS = 500_000_000  # 4 GB
MAX_DISTRIBUTION_STARS = 5_000_000  # 4 GB


class Posterior:
    """The joint posterior of age, mass and the other quantities of each star, from `StellarModel.predict`.

    Nothing is computed until it is asked for. `post[3]`, `post[:10]` or `post[mask]` holds some of the stars.

    Examples:
        >>> post = model.predict(stelnet_tf.example("stars"))
        >>> post[0].plot().savefig("first.png")
    """

    def __init__(
        self,
        inference: Inference,
        unchanged: Inference | None,
        stars: Observations,
        table: pd.DataFrame | None,
    ) -> None:
        self.inference, self._unchanged, self.stars = inference, unchanged, stars
        self.table = pd.DataFrame(index=pd.RangeIndex(len(self))) if table is None else table

    def __len__(self) -> int:
        return len(self.stars.flags)

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return type(self)(self.inference, self._unchanged, self.stars.take(rows), self.table.iloc[rows])

    def __reduce__(self) -> tuple:
        return type(self), (self.inference, self._unchanged, self.stars, self.table)

    def __repr__(self) -> str:
        return f"<Posterior of {len(self):,} star(s) from {self.inference.saved.config.label}>"

    @property
    def answered(self) -> np.ndarray:
        """Which stars have numbers, as booleans [stars].

        Examples:
            >>> post[post.answered].distribution
        """
        return answered(self.stars.flags)

    def summary(
        self, kde: bool = False, *, quantities: Names = None, quantiles: Iterable[float] | None = None
    ) -> pd.DataFrame:
        """Give each star's quantiles and flags, after the input's own columns.

        Args:
            kde: Also give each quantity's mode, such as `mass_mode`, with a `_low` and a `_high`.
            quantities: Any of `age_gyr`, `mass` (initial, Msun), `current_mass`, `radius` (Rsun), `teff` (K),
                `log_l`, `logg`, `feh`, `density_gcc` and, with magnitudes, `distance_pc` and `av`. It may
                also be "all". By default, the first two.
            quantiles: Levels between 0 and 1. By default 0.16, 0.5 and 0.84.

        Returns:
            A row for each star, with the input's index. Quantiles have names like `mass_p16`. `p_pre_ms` is
            the chance that the star is before the ZAMS, and `age_gyr_if_pre_ms` and `mass_if_pre_ms` are the
            medians if it is. `log_age_model_err` and `log_mass_model_err` are the members' spread in dex.
            `flag` holds any warnings. A star without an answer has NaN.

        Examples:
            >>> post.summary(quantities=["mass", "radius"], quantiles=[0.05, 0.5, 0.95])
        """
        results = frame_of(self._columns(kde, quantities, quantiles), self.table.index)
        if len(self) >= youth.FEWEST and self.youth(results).decisive:
            log.warning(youth.NOTE)
        return join_results(self.table, results, unit_of)

    def results(
        self, kde: bool = False, *, quantities: Names = None, quantiles: Iterable[float] | None = None
    ) -> pd.DataFrame:
        """The summary without the input's columns and index.

        Args:
            kde: As for `summary`.
            quantities: As for `summary`.
            quantiles: As for `summary`.

        Returns:
            A row for each star, numbered from 0, with the columns that `summary` adds.

        Examples:
            >>> post.results().mass_p50
        """
        return frame_of(self._columns(kde, quantities, quantiles), pd.RangeIndex(len(self)))

    def youth(self, results: pd.DataFrame) -> youth.Youth:
        """Weigh whether these stars, taken together, are a young sample.

        Args:
            results: Their `results` or `summary`.

        Returns:
            The log odds against a field sample, as `nats`, and whether they are `decisive`.

        Examples:
            >>> post.youth(post.results()).decisive
        """
        unstated = self.answered & (self.stars.phase == 0) & (not self.inference.prior)
        return youth.Youth.of(results, unstated, self.inference.saved)

    def mixture(self) -> Mixture:
        """Give the Gaussian components of the posterior.

        Returns:
            Named numpy arrays [members, components, stars]. `mass` is log10 of Msun. `age` is probit age, the
            normal quantile of the age's place in the prior's range, or log10 of years for a paper model.
            A star without an answer has NaN centres.

        Examples:
            >>> np.exp(post.mixture().log_weight).sum(axis=(0, 1))  # 1 for each star
        """
        self._require_few()
        mixture = self.inference.mixture(self.stars)
        mixture.age[..., ~self.answered] = mixture.mass[..., ~self.answered] = np.nan
        return mixture

    @cached_property
    def distribution(self) -> "AgeMassPosterior":
        """A `tfd.MixtureSameFamily` with batch [stars] and event [log10 age/yr, log10 mass/Msun].

        Examples:
            >>> post.distribution.log_prob([9.66, 0.0])  # shape [stars], at 4.6 Gyr and 1 Msun
        """
        from stelnet_tf.stars.posterior.distribution import distribution_of

        return distribution_of(self.mixture(), self.inference.layout.age_limits)

    def marginal(self, quantity: str) -> "Marginal":
        """Give the distribution of one quantity.

        Args:
            quantity: Any that `summary` gives, or `log_age` (log10 yr) or `log_mass`.

        Returns:
            A scalar TFP distribution with batch [stars], which has `cdf` and `quantile`.

        Examples:
            >>> post.marginal("age_gyr").cdf(1.0)  # each star's chance of being under 1 Gyr old
        """
        import tensorflow as tf

        from stelnet_tf.stars.posterior.marginal import AXES, Marginal, extinction_of, marginal_of

        if quantity in AXES:
            return marginal_of(self.distribution, quantity)
        self._require_few()
        parts, name = [], self._known([quantity])[0]
        for start in range(0, max(len(self), 1), BLOCK_STARS):
            stars = self.stars.take(slice(start, start + BLOCK_STARS))
            weight, (mean,), (loadings,) = self.inference.joint(stars, (name,))
            known = answered(stars.flags) & np.isfinite(value_of(name, mean[0], stars.uncut_av))
            parts.append([np.log(weight), np.where(known, mean, np.nan), np.linalg.norm(loadings, axis=0)])
        with tf.init_scope():
            logits, loc, scale = (tf.constant(x.T) for x in np.concatenate(parts, axis=2))
            marginal = Marginal(
                logits, loc, scale, None, 0.0 if QUANTITIES[name].is_power else None, name=name
            )
            uncut_av = self.stars.uncut_av or Gaussian(np.array(0.0), np.array(1.0))
            return extinction_of(marginal, uncut_av) if name == "av" else marginal

    def log_likelihood(self, points: "ArrayLike | tf.Tensor") -> "tf.Tensor":
        """Give the likelihood: the posterior over the model's prior. A changed prior plays no part.

        Args:
            points: [log10 age/yr, log10 mass/Msun], in a shape that broadcasts to [..., stars, 2].

        Returns:
            Its natural logarithm [..., stars], up to a constant for each star.

        Examples:
            >>> post.log_likelihood([9.66, 0.0]) - post.log_likelihood([9.0, 0.0])
        """
        distribution, prior = self._likelihood
        return distribution.log_prob(points) - prior.birth_log_prob(points)

    def sample(self, draws: int, seed: int | None = None) -> np.ndarray:
        """Draw ages and masses together.

        Args:
            draws: How many to take of each star.
            seed: The same seed gives the same draws. With none, they differ each time.

        Returns:
            An array [draws, stars, 2] of log10 age/yr and log10 mass/Msun. A star without an answer has NaN.

        Examples:
            >>> mass = 10 ** post.sample(1000, seed=1)[..., 1]
        """
        rng = self._generator(draws, seed, 2)
        samples = np.empty((draws, len(self), 2), "f4")
        for rows, found in joint_draws(self.inference, self.stars, AGE_AND_MASS, draws, rng):
            samples[:, rows, 0], samples[:, rows, 1] = found
        samples[:, ~self.answered] = np.nan
        return samples

    def to_dataframe(
        self, draws: int = 1000, seed: int | None = None, *, quantities: Names = None
    ) -> pd.DataFrame:
        """Draw quantities together, as a table. The draws keep their correlations.

        Args:
            draws: How many to take of each star.
            seed: The same seed gives the same draws. With none, they differ each time.
            quantities: As for `summary`. By default `age_gyr` and `mass`.

        Returns:
            A row for each star and draw: `star` (the input's index), `draw` and the quantities.

        Examples:
            >>> draws = post.to_dataframe(500, seed=1, quantities=["mass", "radius"])
            >>> (draws.mass / draws.radius**2).groupby(draws.star).std()
        """
        values = {name: x.T.ravel() for name, x in self._draws(draws, seed, quantities).items()}
        star, draw = self.table.index.to_flat_index().repeat(draws), np.tile(np.arange(draws), len(self))
        return pd.DataFrame({"star": star, "draw": draw, **values})

    def to_arviz(
        self, draws: int = 1000, seed: int | None = None, *, quantities: Names = None
    ) -> "InferenceData":
        """Draw quantities together, for ArviZ.

        Args:
            draws: How many to take of each star.
            seed: The same seed gives the same draws. With none, they differ each time.
            quantities: As for `summary`. By default `age_gyr` and `mass`.

        Returns:
            One chain of independent draws, with the dimension `star`.

        Examples:
            >>> arviz.summary(post.to_arviz(seed=1), kind="stats")
        """
        try:
            import arviz
        except ImportError:
            raise StelnetError("This needs ArviZ. Install it with: pip install 'stelnet-tf[arviz]'") from None

        posterior = {name: x[None] for name, x in self._draws(draws, seed, quantities).items()}
        labels: dict[str, Any] = {
            "coords": {"star": self.table.index.to_numpy()},
            "dims": {q: ["star"] for q in posterior},
        }
        # ArviZ 1, which needs Python 3.12, takes the groups as one mapping.
        return arviz.from_dict(posterior if arviz.__version__ < "1" else {"posterior": posterior}, **labels)

    def to_latex(self, *, quantities: Names = None, quantiles: Iterable[float] | None = None) -> str:
        """Write the summary of up to 1,000 stars as a table for a paper.

        Args:
            quantities: As for `summary`.
            quantiles: The median and the ends of an interval around it. By default 0.16, 0.5 and 0.84.

        Returns:
            An AASTeX `deluxetable`. Each value has its two errors, and is rounded to the smaller.

        Examples:
            >>> Path("table.tex").write_text(post.to_latex(quantities=["age_gyr", "mass", "radius"]))
        """
        from stelnet_tf.stars.posterior.deluxetable import check_table, deluxetable

        check_table(len(self), levels := chosen_quantiles(quantiles))
        results = self.results(quantities=quantities, quantiles=levels)
        label = self.inference.saved.config.label
        return deluxetable(self.table, results, levels, label, exact=self._unchanged is None)

    def plot(self, *, quantities: Names = None) -> "Figure":
        """Plot one star's joint posterior and marginals, up to six overlaid, or more on the HR diagram.

        Args:
            quantities: As for `summary`. With these, up to six stars get a corner plot of them.

        Returns:
            A Matplotlib figure. Contours hold 68% and 95% of a phase.

        Examples:
            >>> post[0].plot().savefig("star.png")
        """
        from stelnet_tf.stars.posterior.corner_plot import DRAWS, plot_corner
        from stelnet_tf.stars.posterior.joint_plot import MAX_OVERLAID, plot_joint, star_names

        if len(self) > MAX_OVERLAID or not self.answered.any():
            return self.plot_hr()
        if quantities is not None:
            shown = self[self.answered]
            draws = {
                name: x for name, x in shown._draws(DRAWS, 0, quantities).items() if np.isfinite(x).any()
            }
            if not draws:
                raise StelnetError("These stars have no magnitudes, and so no distance or Av to plot.")
            return plot_corner(np.array(list(draws.values())), list(draws), star_names(shown.table))
        return plot_joint(self.mixture(), self.inference.layout, self.table)

    def plot_hr(self) -> "Figure":
        """Plot the stars on the HR diagram, coloured by median age and by median mass.

        A model that carries its tracks draws them and their isochrones, and puts each star at its median.

        Returns:
            A Matplotlib figure with two panels.

        Examples:
            >>> post.plot_hr().savefig("stars.png")
        """
        from stelnet_tf.stars.posterior.hr_plot import plot_stars

        if not len(shown := self[self.answered]):
            raise StelnetError("No star has an answer, so there is nothing to plot. See the summary's flags.")
        if not (saved := self.inference.saved).config.world:
            return plot_stars(shown.stars.log_teff, shown.stars.log_l, shown.results(), len(self), None)
        results, grid = (
            shown.results(quantities=[*AGE_AND_MASS, "teff", "log_l"]),
            next(iter(grids_of(saved).values())),
        )
        return plot_stars(
            np.log10(results.teff_p50.to_numpy()), results.log_l_p50.to_numpy(), results, len(self), grid
        )

    @cached_property
    def _likelihood(self) -> tuple[Any, Any]:
        from stelnet_tf.stars.posterior.own_prior import prior_of

        plain = self
        if self.inference.prior:
            if self._unchanged is None:
                raise StelnetError(
                    "The likelihood of an exact fit needs the model's own prior. Leave `prior` out."
                )
            plain = type(self)(self._unchanged, self._unchanged, self.stars, None)
        return plain.distribution, prior_of(self.inference.saved)

    def _columns(self, kde: bool, quantities: Names, quantiles: Iterable[float] | None) -> dict[str, Any]:
        names, levels, has_answer = self._known(quantities), chosen_quantiles(quantiles), self.answered
        numbers, modes, flags = self.inference.summary(self.stars, names, levels, kde)
        if not has_answer.all():
            for column in (*numbers.values(), *modes.values()):
                np.copyto(column, np.nan, where=~has_answer)
        columns: dict[str, Any] = numbers | {"flag": as_words(self.stars.flags | flags * has_answer)} | modes
        if self.inference.prior:
            columns["prior"] = pd.array([self.inference.prior.describe()], "str").repeat(len(self))
        return columns

    def _known(self, quantities: Names) -> tuple[str, ...]:
        config, has_magnitudes = self.inference.saved.config, self.stars.uncut_av is not None
        every = [name for name in config.outputs if has_magnitudes or not QUANTITIES[name].needs_magnitudes]
        names = chosen_quantities(quantities, every)
        if unknown := [name for name in names if name not in config.outputs]:
            raise StelnetError(
                f"{config.label} gives only age and mass. For {unknown[0]}, use the default model."
            )
        return names

    def _require_few(self) -> None:
        if len(self) > MAX_DISTRIBUTION_STARS:
            raise StelnetError(
                f"A distribution holds up to {MAX_DISTRIBUTION_STARS:,} stars. Take some: post[:1000]."
            )

    def _generator(self, draws: int, seed: int | None, quantities: int) -> np.random.Generator:
        if not 0 <= draws * max(len(self), 1) <= (most := 2 * MAX_DRAWS // max(quantities, 2)):
            raise StelnetError(
                f"{draws:,} draws of {len(self):,} stars were asked for. Ask for 0 to {most:,} in all."
            )
        return np.random.default_rng(secrets.randbits(64) if seed is None else seed)

    def _draws(self, draws: int, seed: int | None, quantities: Names) -> dict[str, np.ndarray]:
        """Each quantity's, as [draws, stars]."""
        names = self._known(quantities)
        rng, values = self._generator(draws, seed, len(names)), np.empty((len(names), draws, len(self)), "f4")
        for rows, found in joint_draws(self.inference, self.stars, names, draws, rng):
            uncut_av = self.stars.take(rows).uncut_av
            values[..., rows] = [value_of(name, x, uncut_av) for name, x in zip(names, found, strict=True)]
        np.copyto(values, np.nan, where=~self.answered)
        return dict(zip(names, values, strict=True))
