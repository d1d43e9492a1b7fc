"""Recomputes estimates.csv from the files that sources.csv pins. See README.md.

    python data/public_logs/estimate.py [FOLDER]

With no folder, the files are downloaded to your cache.
"""

import hashlib
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import bsync
from bsync.analysis.estimates import Estimate, contrast
from bsync.analysis.votes import Votes
from bsync.reading.logs.files import read_table
from bsync.reading.logs.options import Options
from bsync.reading.logs.tidy import tidy
from bsync.tools.analyse import summarise

HERE = Path(__file__).parent
MODELS = {
    "gpt-3.5-turbo": "GPT-3.5",
    "Qwen1.5-14B-Chat": "Qwen1.5-14B",
    "meta-llama-3-8B-Instruct": "Llama-3-8B",
}
QUESTIONS = {"mmlu": "MMLU", "medmcqa": "MedMCQA"}
GROUPS = {"diverse_full": "Three models", "homo_full": "One model"}


def gather(sources, folder, into):
    """Copy the pinned files alone, and only if each has its hash."""
    for file, sha256, url in sources.itertuples(index=False):
        if folder:
            path = Path(folder) / file
        else:
            import pooch

            path = Path(pooch.retrieve(url, f"sha256:{sha256}", path=pooch.os_cache("bsync")))
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            sys.exit(f"{path} is missing or has been changed. It should be a copy of {url}")
        (into / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, into / file)


def forecasts(folder):
    pairs = pd.read_csv(folder / "condition_pairs.csv")
    flags = {"rep": "question_id", "agent": "position", "truth": "resolution", "scale": "percent"}
    flags["round_columns"] = "independent_prob,deliberative_prob"
    both = bsync.analyse(pairs, treatment="diverse_full", control="homo_full", **flags)
    for arm, name in GROUPS.items():
        yield name, {"convergence": both.convergence[arm], **both.accuracy[arm]}
    between = "diverse_full/homo_full"
    change = {"convergence": both.convergence[between], "first_round": both.first_round[between]}
    yield "Three models against one", change | both.accuracy[between]

    # Each model also answered each question alone once more. That call stands for all three seats.
    alone = pd.read_csv(folder / "forecasts.csv").set_index("forecast_id")["probability"]
    talk = pairs[pairs["condition"] == "homo_full"]
    again = alone[talk["independent_forecast_id"].str.rpartition("-")[0]].to_numpy()
    log = pd.concat([talk, talk.assign(condition="again", deliberative_prob=again)])
    found = bsync.analyse(log, control="again", **flags).comparisons["homo_full/again"]
    del found["diversity"]  # With one call for three seats, the control has none.
    yield (
        "One model against asking again",
        found | {"caf_over_null": contrast(found["caf"], found["caf_null"])},
    )


def against_nine(log):
    """Each debate's last vote, against the vote of the nine first answers to its question."""
    talk = log.votes.assign(question=log.votes["rep"].map(log.clusters).astype(str))
    first = talk[talk["round"] == 1].drop(columns=["condition", "round"])
    first["agent"] = first.groupby("question").cumcount()
    scored = Votes(talk).scores(log.arms[0]).index
    debates = first.loc[first["rep"].isin(scored), ["rep", "question"]].drop_duplicates()
    nine = debates.merge(first.drop(columns="rep"), on="question").assign(condition="nine")
    votes = Votes(pd.concat([talk, nine.assign(round=1), nine.assign(round=2)]), log.clusters)
    return {
        "vote_of_nine": votes.measures("nine")["vote_last"],
        "vote_over_nine": votes.gaps(log.arms[0], "nine")["vote_last"],
        **{f"{score}_change": change for score, change in votes.changes(log.arms[0]).items()},
    }


def debates(folder):
    labels, checked = pd.read_csv(HERE / "labels.csv", keep_default_na=False), []
    options = Options.of({"truth": "answer", "cluster": "question"})
    for model, name in MODELS.items():
        for questions, title in QUESTIONS.items():
            path = folder / questions / f"100_3_3_{model}"
            table = read_table(path, options)
            log = tidy(table, options)
            result, (arm,) = summarise(path.name, log, options, "jsd"), log.arms
            read = Estimate(log.votes["vote"].notna().mean(), n=len(log.votes))
            found = {"read": read, "convergence": result.convergence[arm], **result.answers[arm]}
            yield f"{name}, {title}", found | against_nine(log)

            hashes = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in table["reply"]]
            replies = table.assign(sha256=hashes, file=f"{questions}/{path.name}/" + table["file"])
            keys = ["rep", "round", "agent"]
            replies = replies.merge(log.votes[[*keys, "vote"]].astype({"rep": str, "agent": str}))
            checked.append(replies.astype({"id": int, "agent": int}).merge(labels))
    sample = pd.concat(checked)
    vote = sample["vote"].astype(object).fillna("").str.upper()
    agrees = vote == sample["label"]
    outcomes = {"right": agrees, "missed": ~agrees & (vote == ""), "wrong": ~agrees & (vote != "")}
    yield (
        "The reader",
        {name: Estimate(rows.sum(), n=len(sample)) for name, rows in outcomes.items()},
    )


def estimates(folder=None):
    with TemporaryDirectory() as temporary:
        pinned = Path(temporary)
        gather(pd.read_csv(HERE / "sources.csv"), folder, pinned)
        found = [*forecasts(pinned / "deliberation"), *debates(pinned / "debates")]
    rows = (
        {"log": log, "measure": measure, **estimate.to_dict()}
        for log, measures in found
        for measure, estimate in measures.items()
    )
    return pd.DataFrame(rows).drop(columns="note")


if __name__ == "__main__":
    table = estimates(*sys.argv[1:2])
    table.to_csv(HERE / "estimates.csv", index=False, float_format="%.6g", lineterminator="\n")
    print(f"Wrote {len(table)} estimates to {HERE / 'estimates.csv'}.")
