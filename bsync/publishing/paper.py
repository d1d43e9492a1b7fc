"""Gathers what the notebooks published into the table of claims, and compiles the paper."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import typst

from bsync.errors import BsyncError
from bsync.publishing import artefacts
from bsync.publishing.artefacts import Entry
from bsync.publishing.claims import CLAIMS

SUMMARY = "summary"


def _gathered(root: Path, notebooks: Sequence[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for notebook in notebooks:
        manifest = artefacts.read_manifest(root, notebook)
        if twice := sorted(entries.keys() & manifest.keys()):
            raise BsyncError(f"{notebook} publishes '{twice[0]}', and so does another notebook.")
        entries |= manifest
    return entries


def _tally(verdicts: pd.Series) -> str:
    words = ("none", "one", "two", "three", "four", "all five")
    counts = verdicts.str.partition(" (")[0].value_counts()
    kinds = [
        kind for kind in ("seen", "not seen", "inconclusive", "not measured") if kind in counts
    ]
    parts = [f"{words[counts[k]]} {'is' if counts[k] == 1 else 'are'} {k}" for k in kinds]
    tally = f"Of the source's five claims, {_in_prose(parts)}"
    halves = (verdicts.str.startswith("seen (") & ~verdicts.str.endswith(": seen)")).sum()
    return f"{tally}; {words[halves]} of those seen holds only in part." if halves else f"{tally}."


def _agents(entries: dict[str, Entry]) -> str:
    """Who answered the calls behind the paper's claims."""
    claims = (entry for entry in entries.values() if entry["kind"] == "claim")
    models = dict.fromkeys(origin for claim in claims for origin in claim["origins"])
    names = [
        f"simulated agents ({model.partition(':')[2] or 'default settings'})"
        if model.startswith("simulated:")
        else artefacts.short_name(model)
        for model in models
    ]
    return f"Our agents are {_in_prose(names)}." if names else ""


def _in_prose(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _summarise(root: Path, entries: dict[str, Entry]) -> None:
    absent = {"text": "Its notebook is not in this build.", "verdict": "not measured"}
    claims = {text: entries.get(name, absent) for name, text in CLAIMS.items()}
    table = pd.DataFrame(
        [(text, claim["text"], claim["verdict"]) for text, claim in claims.items()],
        columns=["The source's claim", "What we measured", "Verdict"],
    )
    origins = [origin for claim in claims.values() for origin in claim.get("origins", ())]
    origins = list(dict.fromkeys(origins))
    stamp = artefacts.stamp(origins) or "nothing measured"
    caption = "The source's five claims, each judged in the models that we ran and in no other."
    stamped = {"caption": caption, "stamp": stamp, "origins": origins}
    summary = {"claims": {"kind": "table", **stamped}}
    for name, text in (("claims_tally", _tally(table["Verdict"])), ("agents", _agents(entries))):
        summary[name] = {"kind": "sentence", "text": text, **stamped, "caption": ""}
    artefacts.write_table(root, "claims", artefacts.table_content(table), summary["claims"])
    artefacts.write_manifest(root, SUMMARY, summary)


def compile_paper(root: Path, notebooks: Sequence[str]) -> None:
    """The paper includes those of the notebooks that have published something."""
    included = [name for name in notebooks if artefacts.read_manifest(root, name)]
    _summarise(root, _gathered(root, included))
    sections = [name for name in included if (root / f"paper/sections/{name}.typ").is_file()]
    contents = {"manifests": [*included, SUMMARY], "sections": sections}
    artefacts.write_json(artefacts.manifest_path(root, "contents"), contents)
    try:
        pdf = typst.compile(str(root / "paper/main.typ"), root=str(root), ignore_system_fonts=True)
    except (typst.TypstError, OSError) as error:
        details = str(getattr(error, "diagnostic", error)).replace(f"{root.name}/", "")
        raise BsyncError(
            f"The paper does not compile. The last one is untouched.\n{details}"
        ) from None
    (root / "paper/paper.pdf").write_bytes(pdf)
