"""One spectrum in the package's own units, and the ways in which it can be unusable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stelnet_tf.errors import StelnetError

MIN_ORDER_SAMPLES = 32
MAX_SAMPLES = 20_000_000


class UnusableSpectrumError(StelnetError):
    """This spectrum gets `flag` and no number; the rest of its batch goes on."""

    def __init__(self, flag: str, reason: str) -> None:
        super().__init__(reason)
        self.flag = flag


@dataclass(frozen=True)
class Spectrum:
    """Samples in any order, [samples]: vacuum Angstrom, and flux per unit wavelength on any scale.

    Echelle orders follow one another. A flux that is NaN or exactly zero is missing.
    """

    wavelength: np.ndarray
    flux: np.ndarray
    resolving_power: float | None = None

    def __post_init__(self) -> None:
        if np.shape(self.wavelength) != np.shape(self.flux):
            raise StelnetError(
                f"The wavelengths have the shape {np.shape(self.wavelength)} and the fluxes "
                f"{np.shape(self.flux)}. Give one flux for each wavelength."
            )
        for name in ("wavelength", "flux"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), float).ravel())

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, samples: slice | np.ndarray) -> Self:
        return replace(self, wavelength=self.wavelength[samples], flux=self.flux[samples])

    def measured(self) -> Self:
        """Without the samples that pipelines use as padding: NaN, zero, and marks such as -999."""
        kept = self[np.isfinite(self.wavelength + self.flux) & (self.wavelength > 0) & (self.flux != 0)]
        positive = kept.flux[kept.flux > 0]
        return kept[kept.flux > -3 * np.median(positive)] if len(positive) else kept[:0]

    def orders(self) -> list[Self]:
        """The runs of samples between jumps back in wavelength. Shuffled samples count as one run."""
        steps = np.sign(np.diff(self.wavelength))
        starts = np.flatnonzero(steps == (-1 if steps.sum() >= 0 else 1)) + 1
        if len(starts) * MIN_ORDER_SAMPLES > len(self):
            return [self]
        return [self[start:end] for start, end in zip([0, *starts], [*starts, len(self)], strict=True)]

    def merged(self) -> Self:
        """In rising wavelength, with the samples at one wavelength averaged."""
        wavelength, place, count = np.unique(self.wavelength, return_inverse=True, return_counts=True)
        return replace(self, wavelength=wavelength, flux=np.bincount(place, self.flux) / count)


def require_size(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise StelnetError(f"It has more than {MAX_SAMPLES:,} samples. Cut it to the model's window.")
