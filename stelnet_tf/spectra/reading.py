"""The one way in for spectra. A file's content, not its name, tells its format."""

import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stelnet_tf.errors import StelnetError
from stelnet_tf.spectra.conventions import Found, ReadOptions
from stelnet_tf.spectra.spectrum import Spectrum
from stelnet_tf.spectra.text import from_frame, read_text
from stelnet_tf.tables import read_table
from stelnet_tf.tables.files import input_file
from stelnet_tf.tables.reading import ASTROPY_FORMATS, DAMAGE

MAX_TEXT_BYTES = 2**28
MAX_STACK_BYTES = 2**32
AS_STATED = ReadOptions()


def read_spectrum(source: Any, options: ReadOptions = AS_STATED) -> Spectrum:
    """A file's path, a table with the columns `wavelength` and `flux`, or a Spectrum (kept as it is)."""
    if isinstance(source, Spectrum):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_frame(read_table(source)).standard(options)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read_file(source).standard(options)
    except StelnetError:
        raise
    except UnicodeError:
        raise StelnetError("This is neither FITS nor UTF-8 text. Save it as CSV in UTF-8.") from None
    except Exception as error:  # astropy raises almost any kind on a damaged FITS file
        cause = " ".join(str(error).split())[:200]
        raise StelnetError(f"The file cannot be read ({cause}). Download or save it again.") from error


def _read_file(source: str | os.PathLike[str]) -> Found:
    with input_file(source) as file, file.open() as stream:
        head = stream.read(2**13)
        stream.seek(0)
        if head.startswith(b"SIMPLE  ="):
            from stelnet_tf.spectra.fits import read_fits

            return read_fits(stream, file.path)
        if head.startswith(b"PAR1") or any(re.search(mark, head) for mark in ASTROPY_FORMATS.values()):
            return from_frame(read_table(file.path))
        content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise StelnetError(f"It is over {MAX_TEXT_BYTES >> 20} MiB of text. Cut it to the model's window.")
    return read_text(content.decode("utf-8-sig"))


def is_stack(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz"


def read_stack(path: str | os.PathLike[str], options: ReadOptions = AS_STATED) -> Iterator[Spectrum]:
    """The rows of an .npz file with the arrays `wavelength` [samples] and `flux` [spectra, samples]."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_STACK_BYTES:
                raise ValueError(f"over {MAX_STACK_BYTES >> 30} GiB")
        with np.load(Path(path).expanduser(), allow_pickle=False) as arrays:
            wavelength, flux = arrays["wavelength"].astype(float), np.atleast_2d(arrays["flux"])
            unit, medium = (str(arrays.get(key, "")) for key in ("wavelength_unit", "medium"))
        if flux.shape[1:] != wavelength.shape or flux.dtype.kind not in "fiu":
            raise ValueError(f"they have the shapes {wavelength.shape} and {flux.shape}")
    except (*DAMAGE, KeyError) as error:
        raise StelnetError(
            f"{path} must hold the arrays 'wavelength' [samples] and 'flux' [spectra, samples] ({error})."
        ) from None
    return (Found(wavelength, row, unit, air=medium == "air").standard(options) for row in flux)
