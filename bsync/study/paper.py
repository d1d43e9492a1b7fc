"""Gathers what the notebooks published into the paper's summary, and compiles the paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bsync.calls.backends import is_simulated
from bsync.errors import BsyncError, notice
from bsync.experiment.settings import Study
from bsync.publishing import artefacts, fingerprints
from bsync.publishing.artefacts import Entry
from bsync.publishing.claims import CLAIMS, DOES_NOT, REPLICATES
from bsync.publishing.origins import short_name, stamp_of
from bsync.publishing.wording import listed, scope
from bsync.study import plain_report
from bsync.study.notebooks import LastRun
from bsync.study.parameters import same
from bsync.study.typesetting import typeset

SUMMARY = "summary"
AFTER_A_COUNT = {REPLICATES: (REPLICATES, "replicate"), DOES_NOT: (DOES_NOT, "do not replicate")}


def _gathered(root: Path, notebooks: Mapping[str, Any]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for notebook in notebooks:
        manifest = artefacts.read_manifest(root, notebook)
        twice = sorted(entries.keys() & manifest.keys())
        if twice:
            raise BsyncError(f"{notebook} publishes '{twice[0]}', and so does another notebook.")
        entries |= manifest
    return entries


def _tally(claims: pd.DataFrame) -> str:
    """Such as "Of the source's claims in this build, 1 replicates and 3 are untested"."""
    counts = claims["Verdict"].value_counts()
    parts = []
    for verdict, count in counts.sort_index(key=lambda names: names != REPLICATES).items():
        one, several = AFTER_A_COUNT.get(verdict, (f"is {verdict}", f"are {verdict}"))
        parts.append(f"{count} {one if count == 1 else several}")
    return f"Of the source's claims in this build, {listed(parts)}."


def _about_models(runs: Mapping[str, LastRun], entries: dict[str, Entry]) -> dict[str, str]:
    """Who answered the calls, and what that limits the paper to."""
    used = {origin for entry in entries.values() for origin in entry["origins"]}
    main = [run.parameters["model"] for run in runs.values() if "model" in run.parameters]
    others = [model for run in runs.values() for model in run.parameters.get("other_models", ())]
    others += [run.parameters.get("second_model") for run in runs.values()]
    others += sorted(origin for origin in used if origin.startswith("local:"))
    models = [model for model in dict.fromkeys(main + others) if model in used]
    if not models:
        return {}
    names = dict.fromkeys(  # One model may be used at two precisions.
        f"simulated ({model.partition(':')[2] or 'default settings'})"
        if is_simulated(model)
        else short_name(model)
        for model in models
    )
    return {"agents": f"The agents are {listed(names)}.", "scope": scope(models[0])}


def _about_mixing(runs: Mapping[str, LastRun]) -> dict[str, str]:
    """Building some notebooks with other parameters leaves the rest as they were."""
    differing = set()
    for run in runs.values():
        for name, value in run.injected.items():
            if not all(same(value, other.parameters.get(name, value)) for other in runs.values()):
                differing.add(name)
    if not differing:
        return {}
    sentence = (
        f"This paper mixes notebooks that ran with different values of "
        f"{listed(sorted(differing))}. Build them all for one that is coherent."
    )
    notice(sentence)
    return {"mixed": sentence}


def _summarise(root: Path, runs: Mapping[str, LastRun], entries: dict[str, Entry]) -> None:
    """Publish what no one notebook can: the claims side by side, and who the agents are."""
    claims = {text: entries[name] for name, text in CLAIMS.items() if name in entries}
    origins = list(dict.fromkeys(o for claim in claims.values() for o in claim["origins"]))
    stamped = {"stamp": stamp_of(origins), "origins": origins}
    sentences = _about_models(runs, entries) | _about_mixing(runs)
    summary: dict[str, Entry] = {}
    artefacts.withdraw(root, SUMMARY)
    if claims:
        table = pd.DataFrame(
            [(text, claim["text"], claim["verdict"]) for text, claim in claims.items()],
            columns=["The source's claim", "What we measured", "Verdict"],
        )
        caption = "The source's claims, each judged in the models that were run and in no other."
        summary["claims"] = {"kind": "table", "caption": caption, **stamped}
        artefacts.write_table(root, "claims", artefacts.table_content(table), summary["claims"])
        sentences["claims_tally"] = _tally(table)
    for name, text in sentences.items():
        summary[name] = {"kind": "sentence", "text": text, **stamped}
    artefacts.write_manifest(root, SUMMARY, summary)


def _not_as_written(root: Path, entries: Mapping[str, Entry]) -> list[str]:
    """The notebooks that the prose describes, and that are absent or ran with other settings."""
    return [
        notebook
        for notebook, expected in fingerprints.written_for(root).items()
        if entries.get(fingerprints.entry_name(notebook), {}).get("value") != expected
    ]


def compile_paper(
    root: Path, runs: Mapping[str, LastRun], titles: Mapping[str, str], study: Study
) -> None:
    """Write `paper/paper.pdf`, from those of the notebooks that have published something."""
    included = {name: run for name, run in runs.items() if artefacts.read_manifest(root, name)}
    entries = _gathered(root, included)
    contents: dict[str, Any] = {"manifests": [*included]}
    if (root / "paper/sections").is_dir():  # A blank study has none, and judges no claims.
        _summarise(root, included, entries)
        contents["manifests"].append(SUMMARY)
    for folder in ("sections", "appendices"):
        contents[folder] = [n for n in included if (root / f"paper/{folder}/{n}.typ").is_file()]
    contents |= study.model_dump(include={"title", "authors"}, exclude_defaults=True)
    changed = _not_as_written(root, entries)
    has_prose = bool(fingerprints.written_for(root))
    if changed or not has_prose:
        contents["report"] = [
            plain_report.section(titles[name], artefacts.read_manifest(root, name))
            for name in included
        ]
    if not has_prose and len(included) == 1:
        contents.setdefault("title", contents["report"][0]["title"])
    source = "main.typ"
    if changed:
        source = "report.typ"
        notice(
            "The PDF is a plain report of this build's results. The prose of paper/main.typ was "
            f"written for another run of {listed(changed)}: see {fingerprints.WRITTEN_FOR}."
        )
    artefacts.write_json(artefacts.manifest_path(root, "contents"), contents)
    (root / "paper/paper.pdf").write_bytes(typeset(root, source))
