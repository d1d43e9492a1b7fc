import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine, jensenshannon

import bsync
from bsync.analysis.divergence import cosine_distance, total_variation


def vectors(size):
    weights = st.lists(st.floats(0, 1), min_size=size, max_size=size)
    return weights.filter(lambda values: sum(values) > 1e-6)


pairs = st.integers(2, 20).flatmap(lambda size: st.tuples(vectors(size), vectors(size)))


@given(pairs)
def test_jsd_is_symmetric_and_between_zero_and_one(pair):
    p, q = pair
    assert 0 <= bsync.jsd(p, q) == bsync.jsd(q, p) <= 1


@given(st.floats(0, 1), st.integers(1, 50))
def test_a_vector_blended_with_copies_of_itself_has_not_moved(w, copies):
    p = np.array([0.05, 0.05, 0.05, 0.4, 0.45])
    blend = w * p + (1 - w) * np.mean([p] * copies, axis=0)
    assert 0 <= bsync.jsd(p, blend) < 1e-15


def test_jsd_is_the_square_of_scipys_distance_in_bits():
    p, q = np.random.default_rng(0).dirichlet([0.5] * 6, (2, 100))
    assert bsync.jsd(p, q) == pytest.approx(jensenshannon(p, q, base=2, axis=-1) ** 2)


def test_jsd_at_the_extremes():
    assert bsync.jsd([1, 0], [0, 1]) == 1
    assert bsync.jsd([1, 0], [0.5, 0.5]) == pytest.approx(1.5 - 0.75 * np.log2(3))
    assert bsync.jsd([1, 5e-324], [1, 0]) < 1e-300


@pytest.mark.parametrize("q", [[1], [0, 0], [-1, 2], [np.nan, 1]])
def test_jsd_refuses_what_is_no_distribution(q):
    with pytest.raises(bsync.BsyncError):
        bsync.jsd([0.5, 0.5], q)


def test_the_other_distances():
    p, q = np.array([0.2, 0.3, 0.5]), np.array([0.5, 0.3, 0.2])
    assert total_variation(p, q) == pytest.approx(0.3)
    assert cosine_distance(p, q) == pytest.approx(cosine(p, q))
