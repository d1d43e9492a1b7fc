"""Reads call logs as docs/log-format.md describes them, without the package."""

import hashlib
import json
from pathlib import Path


def read_log(path):
    """Its header and its calls. Each call has its tags, what it was shown, and its texts."""
    header, *calls = map(json.loads, Path(path).read_bytes().splitlines())
    usual = {name: header[name] for name in ("model", "served", "server")}
    texts, whole = {}, []
    for call in calls:
        texts |= call.get("texts", {})
        texts[hashlib.sha256(call["reply"].encode()).hexdigest()[:12]] = call["reply"]
        call["chat"] = [texts[turn.partition(":")[2]] for turn in call["chat"]]
        call["options"] = json.loads(texts.get(call.get("options"), "[]"))
        labels = call.get("tags", {}) | call.get("shown", {})
        whole.append({"attempt": 0, "arm": None} | usual | labels | call)
    return header, whole


def calls_under(folder="."):
    """The calls of every log in or below a folder."""
    return [call for log in sorted(Path(folder).rglob("*_*.jsonl")) for call in read_log(log)[1]]
