"""Downloading one file."""

from pathlib import Path
from typing import Any

import pooch
import requests
from tqdm import tqdm

from stelnet_tf.errors import StelnetError

TIMEOUT_S = 20.0  # of silence: a slow transfer may take longer
REMEDY = "Run the command again to resume, or give another copy with --mirror."


class AbsentFileError(StelnetError):
    """The server answers that it has no such file."""


def download(url: str, target: Path) -> None:
    bar: Any = tqdm(desc=target.name[:30], total=1, unit="B", unit_scale=True, leave=False, disable=None)
    try:
        with bar:
            pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT_S)(url, str(target), None)
    except requests.RequestException as error:
        status = None if error.response is None else error.response.status_code
        if isinstance(error, requests.HTTPError):
            problem = f"the server answered HTTP {status}"
        elif isinstance(error, requests.Timeout):
            problem = f"the server was silent for {TIMEOUT_S:g} s"
        else:
            problem = "the connection failed or broke off"
        kind = AbsentFileError if status in (404, 410) else StelnetError
        raise kind(f"Cannot download {without_password(url)}: {problem}. {REMEDY}") from None


def without_password(url: str) -> str:
    return requests.utils.urldefragauth(url)
