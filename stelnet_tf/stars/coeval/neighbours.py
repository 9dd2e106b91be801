"""Which points of a long sequence lie near which stars, so that the rest need not be matched."""

from collections.abc import Iterator

import numpy as np

from stelnet_tf.stars.coeval.members import Members
from stelnet_tf.threads import on_every_core

BLOCK, REACH = 24, 5.0  # the most stars that are matched at once, and how far from them, in sigmas
LAST_STEP = np.iinfo("u1").max

Block = tuple[np.ndarray, np.ndarray]  # the rows of a few similar stars, and the points near any of them


class Neighbours:
    """Holds each point's place as one byte on each axis, since millions are searched for every block."""

    def __init__(self, values: np.ndarray, dimming: np.ndarray) -> None:
        self._axes, bands = np.eye(len(dimming), dtype="f4"), np.flatnonzero(dimming)
        self._axes[bands[1:], bands[:1]] = -1  # colours, which rule out more points than further magnitudes
        places = self._axes @ values
        self._start, self._step = places.min(axis=1), np.ptp(places, axis=1) / LAST_STEP + 1e-6
        self._places = self._in_steps(places)

    def blocks(self, members: Members) -> list[Block]:
        axes = self._axes
        known, places = ~(~members.known @ (axes != 0).T), np.nan_to_num(members.values) @ axes.T
        reach = np.where(
            known, REACH * np.sqrt(np.einsum("ai,sij,aj->sa", axes, members.covariance, axes)), np.inf
        )
        least, most = (self._in_steps(ends.T).T for ends in (places - reach, places + reach))

        def block(rows: np.ndarray) -> Block:
            near = np.ones(self._places.shape[1], bool)
            for steps, low, high in zip(self._places, least[rows].min(0), most[rows].max(0), strict=True):
                near &= steps - low <= high - low  # a byte that is below `low` wraps round to above
            return rows, np.flatnonzero(near)

        found = on_every_core(block, zip(_alike(np.arange(len(members)), least, most)))
        # The longest come first, so that the cores finish together.
        return sorted((x for x in found if len(x[1])), key=lambda x: -len(x[1]))

    def _in_steps(self, places: np.ndarray) -> np.ndarray:
        steps = places - self._start[:, None]
        steps /= self._step[:, None]
        return steps.clip(0, LAST_STEP, out=steps).astype("u1")


def _alike(rows: np.ndarray, least: np.ndarray, most: np.ndarray) -> Iterator[np.ndarray]:
    """Split the stars in two, again and again, so that their boxes [stars, axes] stay close together."""
    if len(rows) <= BLOCK:
        yield rows
        return
    orders = rows[np.argsort(np.hstack([least[rows], most[rows]]), axis=0, kind="stable")]  # [stars, ways]

    def work(order: np.ndarray) -> np.ndarray:
        """That of matching the first star, the first two, and so on, in each way of ordering them."""
        sides = np.maximum.accumulate(most[order]) - np.minimum.accumulate(least[order]) + 1.0
        return sides.prod(axis=2) * (np.arange(len(order)) + BLOCK / 2)[:, None]

    both = work(orders[:-1]) + work(orders[:0:-1])[::-1]
    margin = len(rows) // 8  # keeps the splitting shallow
    cut, way = np.unravel_index(both[margin:-margin].argmin(), both.shape)
    for some in np.split(orders[:, way], [margin + cut + 1]):
        yield from _alike(some, least, most)
