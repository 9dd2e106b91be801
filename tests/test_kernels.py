import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from stelnet_tf import kernels


@pytest.mark.parametrize(
    ("ours", "exact", "points", "rtol", "atol"),
    [
        (kernels.exp, np.exp, np.linspace(-79, 79, 999), 3e-7, 0),
        (kernels.log, np.log, np.geomspace(1e-30, 1e30, 999), 2e-7, 2e-7),
        (kernels.normal_cdf, ndtr, np.linspace(-11, 6, 999), 1e-5, 0),
        (kernels.normal_quantile, ndtri, np.r_[np.geomspace(1e-12, 0.5, 999), 0.7, 0.9999], 0, 2e-6),
    ],
)
def test_the_elementary_functions(ours, exact, points, rtol, atol):
    points, called = points.astype("f4"), numba.njit(lambda x: ours(x))
    np.testing.assert_allclose([called(x) for x in points], exact(points.astype(float)), rtol, atol)


def test_kept_code_is_not_used_once_a_part_in_another_file_has_changed(tmp_path):
    (tmp_path / "whole.py").write_text(
        "from part import part\nfrom stelnet_tf.kernels import kernel\n"
        "@kernel\ndef whole():\n    return part()\nprint(whole())"
    )
    for number in "12":
        part = f"from stelnet_tf.kernels import inlined\n@inlined\ndef part():\n    return {number}\n"
        (tmp_path / "part.py").write_text(part)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        done = subprocess.run(
            [sys.executable, "-B", "-c", "import whole"], capture_output=True, env=environment
        )
        assert done.stdout.decode().strip() == number
