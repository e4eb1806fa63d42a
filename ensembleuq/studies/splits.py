"""Three ways to hold out 30% of a table whose rows are in time order."""

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

_TEST_SHARE = 0.3
_N_BLOCKS = 20


def three_splits(n_rows: int, seed: int) -> dict[str, tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Hold out random rows, 6 random blocks of 20, or the last rows.

    Returns
    -------
    dict
        The (train, test) row numbers of "shuffled", "blocks" and "forward". Each part is
        in time order, so that filling a gap from the row above never reads the future.

    Examples
    --------
    >>> train, test = three_splits(20, seed=0)["forward"]
    >>> test.tolist()
    [14, 15, 16, 17, 18, 19]
    """
    rows = np.arange(n_rows)
    blocks = np.array_split(rows, _N_BLOCKS)
    held_out = {
        "shuffled": train_test_split(rows, test_size=_TEST_SHARE, random_state=seed)[1],
        "blocks": np.hstack(train_test_split(blocks, test_size=_TEST_SHARE, random_state=seed)[1]),
        "forward": train_test_split(rows, test_size=_TEST_SHARE, shuffle=False)[1],
    }
    return {name: (np.setdiff1d(rows, test), np.sort(test)) for name, test in held_out.items()}
