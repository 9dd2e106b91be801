"""Working through many stars in chunks that stay in the cache, on every core."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from stelnet_tf.kernels import packed
from stelnet_tf.stars.posterior.observations import Arrays, mapped
from stelnet_tf.threads import even_parts, in_order

FEWEST = 512  # stars; a smaller chunk is not worth a thread


def in_chunks(function: Callable[..., Arrays], arguments: tuple, count: int, largest: int) -> Arrays:
    """`function(*arguments)`, where every array going in or out has the `count` stars last."""
    if count < 2:  # NumPy would add up a lone column in another order, and round it differently
        doubled = mapped(
            lambda x: packed(x.repeat(2, -1) if count else np.ones((*x.shape[:-1], 2))), arguments
        )
        return mapped(lambda x: x[..., :count], function(*doubled))

    def of_rows(rows: slice) -> Arrays:
        return function(*mapped(lambda x: packed(x[..., rows]), arguments))

    chunks = [slice(min(rows.start, count - 2), rows.stop) for rows in even_parts(count, largest, FEWEST)]
    if len(chunks) == 1:
        return of_rows(chunks[0])
    # Once glibc has freed a block this large, it keeps smaller ones for reuse; see mallopt(3).
    np.empty(31 * 2**20, "u1")
    whole = None
    with closing(in_order(of_rows, chunks)) as parts:
        for rows, part in zip(chunks, parts, strict=True):
            whole = whole or mapped(lambda x: np.empty((*x.shape[:-1], count), x.dtype), part)
            put(whole, rows, part)
    return whole


def put(whole: Arrays, rows: slice | np.ndarray, part: Arrays) -> None:
    mapped(lambda into, values: into.__setitem__((..., rows), values), whole, part)
