"""Keys and draws that are written by hand for speed, against the JSON that they stand for."""

import hashlib
import json

from hypothesis import given
from hypothesis import strategies as st

from bsync.experiment.conversations import call_key
from bsync.experiment.draws import uniforms

LABELS = st.one_of(st.text(), st.integers(), st.booleans(), st.floats(allow_nan=False))
DRAWS = st.one_of(LABELS, st.tuples(st.text(), st.integers(1, 10), st.integers(0, 9)))


def sha(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@given(st.integers(), st.integers(1, 9), DRAWS)
def test_a_labelled_call_is_known_by_the_json_of_its_parts(seed, copy, draw):
    assert call_key("ab", seed, ("cd", copy), draw) == sha("ab", seed, ["cd", copy], [draw])[:20]


def test_labels_that_python_holds_equal_are_told_apart_and_from_a_count():
    keys = [call_key("ab", 0, ("cd", 1), draw) for draw in (1, 1.0, True, "1", None)]
    assert keys == [sha("ab", 0, ["cd", 1], last)[:20] for last in ([1], [1.0], [True], ["1"], 1)]


@given(st.integers(0, 12), st.lists(LABELS, max_size=4))
def test_each_uniform_is_drawn_by_the_identity_and_its_place(count, identity):
    expected = [(int(sha(*identity, place)[:12], 16) + 0.5) / 2**48 for place in range(count)]
    assert uniforms(count, *identity) == expected
