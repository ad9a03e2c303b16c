"""Holds rows of numbers that only grow, so that another thread can keep a view of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


class Columns:
    def __init__(self, width: int) -> None:
        self._data: Numbers = np.empty((width, 16))
        self._count = 0

    def extend(self, rows: Sequence[Sequence[float | None]] | Numbers) -> None:
        """None becomes NaN, which is drawn as a gap."""
        end = self._count + len(rows)
        if end > self._data.shape[1]:
            larger = np.empty((len(self._data), end + end // 2))
            larger[:, : self._count] = self.view
            self._data = larger
        if len(rows):
            self._data[:, self._count : end] = np.array(rows, dtype=np.float64).T
        self._count = end

    @property
    def view(self) -> Numbers:
        """Returns a column in each of its rows."""
        return self._data[:, : self._count]
