"""Rows of several arrays that grow together."""

import numpy as np

from rncproof.network.arrays import Indices


class Table:
    """Each public array is a column. It may be longer than the `count` rows that are in use."""

    count = 0

    def new_rows(self, count: int) -> Indices:
        """They hold zeros."""
        first, self.count = self.count, self.count + count
        for name, column in list(vars(self).items()):
            if name[0] != "_" and isinstance(column, np.ndarray) and len(column) < self.count:
                longer = np.zeros((2 * self.count, *column.shape[1:]), column.dtype)
                longer[:first] = column[:first]
                setattr(self, name, longer)
        return np.arange(first, self.count)
