"""Preimages with only a share of their members (the paper's table 8)."""

import numpy as np


def thinned(group: np.ndarray, keep: float, order: np.ndarray) -> np.ndarray:
    """(N,) each soft prompt's preimage, when each keeps its first ⌈keep · size⌉ in `order`.

    The others stay in the pool, each as a preimage of its own. Preimages are numbered in `order`,
    so that ties between them fall at random.
    """
    if keep == 1:
        return group
    room = np.ceil(np.round(keep * np.bincount(group), 9))  # 0.07 · 100 is 7.000000000000001.
    preimage, numbers = np.empty_like(group), dict[int, int]()
    for place, z in enumerate(order):
        room[group[z]] -= 1
        preimage[z] = numbers.setdefault(group[z], place) if room[group[z]] >= 0 else place
    return preimage
