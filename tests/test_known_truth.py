import json
from pathlib import Path

import pandas as pd
import pytest

from bsync.analysis.panel import Panel
from bsync.experiment.schedules import SCHEDULES

CASES = Path(__file__).parent / "cases"
TRUTH = json.loads((CASES / "known-truth.json").read_text())


@pytest.fixture(scope="module")
def panel():
    frame = pd.read_csv(CASES / "known-truth.csv")
    vectors = frame.columns[4:]
    frame[vectors] = frame[vectors].div(frame[vectors].sum(axis=1), axis=0)
    return Panel(frame, SCHEDULES["windowed"])


def assert_matches(estimate, expected):
    assert {name: getattr(estimate, name) for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", TRUTH["comparisons"])
def test_comparisons(panel, name):
    found = panel.compare(*name.split("/"))
    for measure, expected in TRUTH["comparisons"][name].items():
        assert_matches(getattr(found, measure), expected)


@pytest.mark.parametrize("arm", TRUTH["convergence"])
def test_convergence(panel, arm):
    assert_matches(panel.convergence(arm), TRUTH["convergence"][arm])


def test_counts_name_who_was_left_out(panel):
    kept = panel.counts()[["repetitions_kept", "agents_kept"]]
    assert kept.loc["sync"].tolist() == [11, 44]
    assert kept.loc["nosync"].tolist() == [12, 47]
