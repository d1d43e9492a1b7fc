"""Distances between vectors along the last axis. NaN in gives NaN out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bsync.errors import BsyncError

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon divergence in bits, between vectors that each sum to 1."""
    # Doubling p and q, in place of halving their sum, cannot underflow to a zero mean.
    both = p + q
    logs = (np.log2(np.divide(2 * x, both, out=np.ones(both.shape), where=x > 0)) for x in (p, q))
    return np.clip(sum(map(np.vecdot, (p, q), logs)) / 2, 0, 1)


def total_variation(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Half the sum of the absolute differences."""
    return np.abs(p - q).sum(axis=-1) / 2


def cosine_distance(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """One minus the cosine of the angle between them."""
    norms = np.linalg.norm(p, axis=-1) * np.linalg.norm(q, axis=-1)
    return np.maximum(1 - (p * q).sum(axis=-1) / norms, 0)


DISTANCES: dict[str, Distance] = {
    "jsd": jensen_shannon,
    "tvd": total_variation,
    "cosine": cosine_distance,
}


def jsd(p: ArrayLike, q: ArrayLike) -> float | np.ndarray:
    """The Jensen-Shannon divergence in bits, along the last axis. Inputs are scaled to sum to 1."""
    vectors = [np.atleast_1d(np.asarray(vector, dtype=float)) for vector in (p, q)]
    if vectors[0].shape[-1] != vectors[1].shape[-1]:
        raise BsyncError("jsd needs two vectors of the same length.")
    for vector in vectors:
        if not (np.isfinite(vector).all() and (vector >= 0).all() and vector.any(axis=-1).all()):
            raise BsyncError("jsd needs finite, non-negative vectors that are not all zero.")
    bits = jensen_shannon(*(vector / vector.sum(axis=-1, keepdims=True) for vector in vectors))
    return bits if bits.ndim else float(bits)
