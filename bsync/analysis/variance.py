"""How much of the variance in answers one factor accounts for."""

import numpy as np
import pandas as pd

from bsync.errors import BsyncError


def variance_explained(
    answers: pd.DataFrame, factor: pd.Series, held_fixed: pd.Series, shuffles: int, seed: int
) -> dict[str, float]:
    """The variance between the mean answers at the factor's levels, over that of all answers.

    Shuffling the factor among answers that share `held_fixed`, a whole number, gives the share
    by chance and the p-value.
    """
    if factor.isna().any():
        raise BsyncError("The factor is missing in some rows. Leave those out, or name a level.")
    order, rng = np.argsort(held_fixed.to_numpy(), kind="stable"), np.random.default_rng(seed)
    x, cells = answers.to_numpy()[order], held_fixed.to_numpy()[order]
    labels = pd.factorize(factor)[0][order]
    centred, sizes = (x - x.mean(axis=0)).T.copy(), np.bincount(labels)
    total = np.vdot(centred, centred)

    def share(labels: np.ndarray) -> float:
        sums = np.array([np.bincount(labels, category) for category in centred])
        return (sums**2 / sizes).sum() / total

    found = share(labels)
    shuffled = (labels[np.argsort(cells + rng.random(len(x)))] for _ in range(shuffles))
    chance = np.array([*map(share, shuffled)])
    p = (1 + (chance >= found).sum()) / (1 + shuffles)
    return {"Share of variance": found, "By chance": chance.mean(), "p": p}
