"""What the loops that Numba compiles have in common. They work on 32-bit floats, with the stars last.

Each copies a tile of LANES stars to scratch rows, and runs its innermost loop along those. The compiler can
then use the processor's vector instructions, and a star's numbers never depend on its neighbours. A plain
literal would turn a sum into 64 bits and halve the speed, so every number is wrapped in `f32`.
"""

import inspect
import math
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from scipy.special import erfcx, ndtri

Function = TypeVar("Function", bound=Callable)
Rows = Any  # one record of `rows`
f32: Any = np.float32
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
LANES = 64
# Kernels make no arrays, so they need not count references, over which threads would compete.
_njit: Any = partial(
    cast(Any, numba.njit), _nrt=False, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True
)


def kernel(function: Function) -> Function:
    """Compile at the first call and keep the code for later runs. It releases the GIL and checks no index."""
    # Numba names the kept code after the function, and would not notice a change in another file.
    sources = b"".join(Path(file).read_bytes() for file in sorted(_files_behind(function)))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    try:
        return _njit(function, cache=True, nogil=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return _njit(function, nogil=True)


def _files_behind(function: Callable) -> set[str]:
    """Its own, and those of the compiled functions that its module imports."""
    known = (x.py_func for x in function.__globals__.values() if numba.extending.is_jitted(x))
    imported = {x.__module__: x for x in known if x.__module__ != function.__module__}
    return {inspect.getfile(function)}.union(*map(_files_behind, imported.values()))


def inlined(function: Function) -> Function:
    """For a part of a kernel. Python cannot call it."""
    return _njit(function, forceinline=True, no_cpython_wrapper=True)


def packed(array: Any, dtype: str = "f4") -> np.ndarray:
    """In the one form that a kernel is compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def rows(names: str) -> np.dtype:
    """A record with a row of LANES numbers for each of these names. The compiler knows their places."""
    return np.dtype([(name, "f4", LANES) for name in names.split()], align=True)


def scratch(record: np.dtype, count: int = 1) -> np.ndarray:
    """Records of zeros that start on a cache line."""
    spare = np.zeros(count * record.itemsize + 64, "u1")
    return np.ndarray(count, record, spare, -spare.ctypes.data % 64)


@inlined
def load(row: np.ndarray, source: np.ndarray, start: int) -> None:
    """Past the source's end, the lanes keep what they held."""
    for j in range(min(len(source) - start, len(row))):
        row[j] = source[np.uintp(start + j)]


@inlined
def store(row: np.ndarray, target: np.ndarray, start: int) -> None:
    for j in range(min(len(target) - start, len(row))):
        target[np.uintp(start + j)] = row[j]


@inlined
def clip(x: float, low: float, high: float) -> float:
    x = low if x < low else x
    return high if x > high else x


@inlined
def polynomial(coefficients: tuple, x: float) -> float:
    """The highest power comes first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


# The standard library's functions take one number at a time, so here are some that run along a row. Each is
# right to the last digit or two of a 32-bit float.


def _fitted(function: Callable, degree: int, low: float, high: float) -> tuple[Any, ...]:
    """A polynomial in the distance from the middle of this range."""
    middle = (low + high) / 2
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: function(x + middle), degree, (low - middle, high - middle)
    )
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype("f4"))


_EXP = _fitted(np.exp, 6, -0.35, 0.35)
_ATANH = tuple(f32(2 / n) for n in (9, 7, 5, 3, 1))
_TAIL = _fitted(lambda t: erfcx((1 / t - 1) / 0.3 / math.sqrt(2)) / 2 / t, 9, 0.2, 1.0)
_QUANTILE = _fitted(lambda u: ndtri(np.exp(-1 / u**4 / 2)) * u**2, 10, 0.36, 0.94)
_ROOT_HALF_BITS = int(f32(0.5**0.5).view(np.int32))


@inlined
def exp(x: float) -> float:
    """It levels off at exp(-80) and exp(80)."""
    x = clip(x, f32(-80), f32(80))
    twos = np.rint(x * f32(1 / math.log(2)))
    rest = x - twos * f32(0.693359375) - twos * f32(math.log(2) - 0.693359375)
    power: Any = np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return polynomial(_EXP, rest) * power


@inlined
def log(x: float) -> float:
    """Of a positive, finite number."""
    bits = f32(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    ratio = (rest - ONE) / (rest + ONE)
    return ratio * polynomial(_ATANH, ratio * ratio) + f32(twos) * f32(math.log(2))


@inlined
def normal_cdf(x: float) -> float:
    """It keeps its relative precision in the lower tail, down to 12 sigma."""
    size = clip(abs(x), ZERO, f32(12))
    t = ONE / (ONE + f32(0.3) * size)
    tail = t * polynomial(_TAIL, t - f32(0.6)) * exp(-HALF * size * size)
    return tail if x < 0 else ONE - tail


@inlined
def normal_quantile(share: float) -> float:
    """For shares from 1e-12 up."""
    rough = np.sqrt(f32(-2) * log(share if share < HALF else ONE - share))
    lower = rough * polynomial(_QUANTILE, ONE / np.sqrt(rough) - f32(0.65))
    return lower if share < HALF else -lower
