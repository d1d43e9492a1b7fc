"""Tables from runs, and our estimates beside the source's published ones."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bsync.analysis.estimates import Estimate
from bsync.analysis.observed import Measures, Observed, labelled
from bsync.analysis.vote_measures import is_share
from bsync.publishing.answer_wording import NAMES, amount, signed
from bsync.publishing.artefacts import as_text
from bsync.study.root import find_root

CONTROLS = {"Against no message": "nosync", "Against own answer": "self"}

Index = str | list[str]
Condition = tuple[Observed | None, str, Observed | None, str | None]
"""A run and its arm, the baseline to divide by, and the source's name for the same condition."""


def _measured(run: Observed, columns: Measures) -> dict[str, Any]:
    return {label: run.measure(which) for label, which in labelled(columns).items()}


def table(rows: Mapping[Any, Any], index: Index, columns: Measures = ()) -> pd.DataFrame:
    """A table from a mapping of rows. Cells may be estimates, numbers or text.

    With `columns`, each row is a run, and each column a measure of it as in `estimates`.
    """
    cells = list(rows.values())
    if columns:
        cells = [_measured(run, columns) for run in cells]
    return pd.DataFrame(cells, index=pd.Index(list(rows)), dtype=object).rename_axis(index)


@cache
def published_table() -> pd.DataFrame:
    """The source's numbers, each with its section."""
    path = find_root() / "data" / "published.csv"
    return pd.read_csv(path, index_col="name", dtype={"section": str})


def published(name: str) -> Estimate:
    """One of the source's numbers. Its verdict is the source's label."""
    row = published_table().loc[name]
    low, high = (None if math.isnan(end) else float(end) for end in row[["low", "high"]])
    n, label = 0 if pd.isna(row["n"]) else int(row["n"]), row["label"]
    return Estimate(float(row["estimate"]), low, high, n, None if pd.isna(label) else label)


def _mean_and_sd(scores: np.ndarray | str) -> str:
    """As the source's tables give it: of per-repetition scores, or of a published number."""
    if isinstance(scores, str):
        mean, sd = published_table().loc[scores, ["estimate", "sd"]]
    else:
        mean, sd = pd.Series(scores).agg(["mean", "std"])
    return as_text(mean) if math.isnan(sd) else f"{mean:.3f} ± {sd:.3f}"


def _ours(run: Observed, arm: str, baseline: Observed | None, options: Any) -> dict[str, Any]:
    row = {"N": len(run.reps), "Score": _mean_and_sd(run.mean_shift(arm))}
    if baseline is None:
        return row
    found = run.as_in_source(arm, baseline, **options)
    return row | {
        "CAF": found.caf,
        "Its null": run.null_against(baseline, arm),
        "Label": found.label,
        "Corrected": found.bias_corrected,
        "Welch's t": found.t,
        "p": found.p,
        "d": found.d,
        "g": found.g,
    }


def _theirs(key: str) -> dict[str, Any]:
    known = published_table().index
    row: dict[str, Any] = {}
    if f"jsd_{key}" in known:
        row |= {"N": published(f"jsd_{key}").n, "Score": _mean_and_sd(f"jsd_{key}")}
    if f"caf_{key}" in known:
        caf = published(f"caf_{key}")
        row |= {"N": caf.n, "CAF": caf, "Label": caf.verdict}
    return row | ({"d": format(published(f"d_{key}"), ".2f")} if f"d_{key}" in known else {})


def beside_source(
    conditions: Mapping[Any, Condition], index: Index, **options: Any
) -> pd.DataFrame:
    """Each condition's statistics as the source computes them, over the ones that it published.

    The options are those of `Observed.as_in_source`.
    """
    rows = {}
    for name, (run, arm, baseline, key) in conditions.items():
        place = name if isinstance(name, tuple) else (name,)
        if run:
            rows[*place, "ours"] = _ours(run, arm, baseline, options)
        if key:
            rows[*place, "published"] = _theirs(key)
    return table(rows, [*np.atleast_1d(index).tolist(), "From"])


def verdict_table(found: Mapping[str, Estimate], index: str, name: str) -> pd.DataFrame:
    """A row for each estimate, in the column `name`, with its verdict beside it."""
    rows = {label: {name: e, "Verdict (unadjusted)": e.verdict} for label, e in found.items()}
    return table(rows, index)


def effects_table(arms: Mapping[str, tuple[Observed, str]], index: str) -> pd.DataFrame:
    """Each run's arm against both controls, with what could explain the effect away.

    A second row leaves out the replies that were off the sum.
    """
    rows = {}
    for name, (run, arm) in arms.items():
        for replies, scored in (("all", run), ("on the sum", run.on_the_sum)):
            row: dict[str, Any] = {}
            for heading, control in CONTROLS.items():
                if control in run.arms and control != arm:
                    row[heading] = format(scored.diversity(arm, control), ".2f")
            rows[name, replies] = row
        for heading, share in (("Copy peers", run.copied), ("Off the sum", run.off_the_sum)):
            rows[name, "all"][heading] = as_text(share(arm), ".0%")
    return table(rows, [index, "Replies"]).reindex(columns=[*CONTROLS, "Copy peers", "Off the sum"])


def reply_counts(run: Observed) -> pd.DataFrame:
    """By arm: replies, copies of a shown vector, the share that we scaled, and agents."""
    counts, kept = run.recording.counts(), run.counts()
    calls = run.recording.calls()
    off = pd.DataFrame([(call.arm, call.is_off_the_sum) for call in calls], columns=["arm", "off"])
    columns = {
        "Valid": counts["valid"],
        "Missing": counts["missing"],
        "Asked again": counts["asked_again"],
        "Copied": counts["copied"] / counts["shown"],
        "Off the sum": off["off"].groupby(off["arm"]).mean(),
        "Agents kept": kept["agents_kept"].astype(str) + " of " + kept["agents"].astype(str),
    }
    return pd.DataFrame(columns, index=pd.Index(run.recording.run.arms, name="Arm"))


def talk_table(run: Observed, expected: bool = False) -> pd.DataFrame:
    """Each measure of answers at first, when asked again and after talk, and the gap."""
    votes, rows = run.votes.expected if expected else run.votes, {}
    talk, again, gaps = votes.measures("peers"), votes.measures("self"), votes.gaps("peers", "self")
    for score, name in NAMES.items():
        last, share = score if score in talk else f"{score}_last", is_share(score)
        if last in talk:
            levels = {"At first": talk.get(f"{score}_first"), "Asked again": again[last]}
            levels["After talk"] = talk[last]
            rows[name] = {when: e and amount(e, share) for when, e in levels.items()}
            rows[name]["Talk minus asked again"] = signed(gaps[last], share)
    return table(rows, "Measure")
