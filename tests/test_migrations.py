"""What users stored with each release opens, whole, and is not paid for again. See release/."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from loopback import Agents, Loopback
from raw_logs import read_log
from release.agent import agent
from release.f3188b8 import plan as latest
from studies import ROOT
from test_merged_logs import merge
from voters import Voters
from warm import forks

import bsync
from bsync.notebook import calls_of, collect, embed, experiment, load_questions, quote
from bsync.study.root import read_study
from bsync.tools.cli import main
from bsync.tools.result import Result

RELEASE = Path(__file__).with_name("release")
STUDIES = {"cd8f185": RELEASE / "study", "bb67c70": RELEASE / "bb67c70/study"}
OLD_LOGS = [*RELEASE.glob("**/logs/**/*_*.jsonl"), *ROOT.glob("tests/cases/open-text/*.jsonl")]
RENAMED = {"neighbor": "peers", "neighbor_sentences": "peers", "neighbor_votes": "peers"}
RENAMED |= {"own_sentence": "own", "own_vote": "own"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").touch()


def assert_holds(new, old, where=""):
    """All that `old` holds is in `new`."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where}: {key}"
            assert_holds(new[key], old[key], f"{where}: {key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, where)
    else:
        assert new == (pytest.approx(old, abs=1e-5) if isinstance(old, float) else old), where


def without_intervals(node):
    if "estimate" in node:
        return {"estimate": node["estimate"], "n": node["n"]}
    return {name: without_intervals(child) for name, child in node.items()}


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def migrate(*arguments):
    done = CliRunner().invoke(main, ["migrate", *map(str, arguments)])
    assert done.exit_code == 0, done.output
    return done.output


def latest_study(url=None):
    shutil.copytree(RELEASE / "f3188b8/logs", "data/runs", dirs_exist_ok=True)
    where = f'base_url = "{url}"\n' if url else ""
    tables = f'[models."{latest.A}"]\n{where}[models."{latest.B}"]\n{where}max_tokens = 9\n'
    Path("study.toml").write_text(tables)


def test_there_is_a_log_of_each_earlier_format():
    versions = {json.loads(log.read_bytes().partition(b"\n")[0])["version"] for log in OLD_LOGS}
    assert versions == {1, 2, 3}


@pytest.mark.parametrize("source", OLD_LOGS, ids=lambda path: path.stem[:40])
def test_every_field_of_every_call_is_kept(source, tmp_path):
    log = Path(shutil.copy(source, tmp_path))
    old_header, *old_calls = map(json.loads, source.read_bytes().splitlines())
    assert "rewritten: 1." in migrate(tmp_path)
    header, calls = read_log(log)
    assert (header["version"], header["key"]) == (4, old_header["key"])
    assert_holds(
        header.get("design"), old_header["settings"] if "task_name" in old_header else None
    )
    for new, old in zip(calls, old_calls, strict=True):
        if old.get("arm") == "sight":
            new["attempt"] = new["tags"]["attempt"]
        names = old.keys() - {"chat", "options", "texts"}
        assert {n: new[RENAMED.get(n, n)] for n in names} == {n: old[n] for n in names}
    written = log.read_bytes()
    assert "rewritten: 0." in migrate(tmp_path) and log.read_bytes() == written


def test_the_latest_releases_logs_are_read_as_they_are_and_grow_as_they_would_have():
    latest_study()
    before = files_in("data/runs")
    small = latest.rows(collect(latest.plan(1)))
    assert quote(latest.plan(1)).calls == 0 and len(calls_of(latest.plan(1))) > 40
    assert files_in("data/runs") == before

    released = json.loads((RELEASE / "f3188b8/twice-the-size.json").read_bytes())
    with Loopback(latest.answer) as server:
        latest_study(server.url)
        grown = latest.rows(collect(latest.plan(2), 999))
    # The server has moved, so it is asked once more whether it sees pictures.
    assert len(server.requests) == released.pop("new_calls") + 2
    assert grown == released
    assert latest.rows(collect(latest.plan(1))) == small
    assert files_in("data/runs").keys() == before.keys()


def test_a_prompt_that_is_built_again_is_the_one_that_is_sent_today():
    latest_study()
    migrate()
    then = [call for log in Path("data/runs").iterdir() for call in read_log(log)[1]]
    shutil.rmtree("data")
    with Loopback(latest.answer) as server:
        Path("study.toml").write_text(
            Path("study.toml").read_text().replace('"]\n', f'"]\nbase_url = "{server.url}"\n')
        )
        collect(latest.plan(1), 999)
    sent = {request.seed: (request.system, request.prompt) for request in server.requests}
    of_arms = [c for c in then if c["arm"] not in (None, "sight") and c["model"] != "simulated:"]
    assert len(of_arms) > 30
    for call in of_arms:
        assert sent[call["seed"]] == (call["chat"][0], call["chat"][1].removeprefix("\ufffc"))


KILLED = """
import os, sys
from pathlib import Path
from bsync.calls.migrations import FromArms
from bsync.study.migrating import migrate

def dies(*_):
    os.kill(os.getpid(), 9)

usual, calls = FromArms.lines, []
def lines(self, old):
    calls.append(old)
    return dies() if len(calls) == 120 else usual(self, old)

if sys.argv[1] == "while writing":
    FromArms.lines = lines
else:
    Path.replace = dies
migrate(Path("out"))
"""


@pytest.mark.parametrize("when", ["while writing", "at the last step"])
def test_a_migration_that_is_killed_leaves_the_old_file_whole(when):
    (source,) = (RELEASE / "logs/served").glob("*.jsonl")
    Path("out").mkdir()
    log = Path(shutil.copy(source, "out"))
    Path("killed.py").write_text(KILLED)
    assert subprocess.run([sys.executable, forks.__file__, "killed", when]).returncode == -9
    assert Path("out", f".{log.name}.new").exists()
    assert log.read_bytes() == source.read_bytes()
    migrate("out")
    assert len(read_log(log)[1]) == 80 and list(Path("out").iterdir()) == [log]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"round":4,"agent":1', b'"round":4', r"line \d+, is damaged"),
        (b"Neighbor consensus is", b"Others said", "other prompt templates"),
        (b'"version": 1', b'"version": 9', "Upgrade bsync"),
    ],
)
def test_a_log_that_cannot_be_migrated_is_named_and_left_as_it_is(old, new, words):
    (source,) = (RELEASE / "logs/served").glob("*.jsonl")
    Path("out").mkdir()
    log = Path("out", source.name)
    log.write_bytes(source.read_bytes().replace(old, new))
    before = files_in("out")
    with pytest.raises(bsync.BsyncError, match=words) as caught:
        bsync.measure("compatible:agents", agents=2, reps=2, out="out")
    assert log.name in str(caught.value) and files_in("out") == before


def test_a_log_that_one_side_migrated_and_the_other_extended_merges():
    (source,) = (RELEASE / "logs/served").glob("*.jsonl")
    lines, log = source.read_bytes().splitlines(keepends=True), Path("data/runs", source.name)
    log.parent.mkdir(parents=True)
    merge(lambda: log.write_bytes(b"".join(lines[:30])), migrate, lambda: shutil.copy(source, log))
    assert log.read_bytes().count(b'{"format"') == 2
    options = {"agents": 2, "reps": 1, "dry_run": True, "out": log.parent}
    assert bsync.measure("compatible:agents", **options).quote.calls == 0
    migrate()
    assert bsync.measure("compatible:agents", **options).quote.calls == 0
    assert b'"version": 1' not in log.read_bytes()


def test_embeddings_are_read_from_their_old_file_and_move_into_a_log(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    shutil.copytree(ROOT / "tests/cases/open-text", "data/runs")
    (log,), (store,) = Path("data/runs").glob("*.jsonl"), Path("data/runs").glob("*.npy")
    stored = np.load(store)["vector"]
    calls = map(json.loads, log.read_bytes().splitlines()[1:])
    sentences = sorted({call["sentence"] for call in calls if "sentence" in call})
    before = embed(sentences)
    assert set(map(bytes, before.astype("<f4"))) <= set(map(bytes, stored))
    migrate()
    assert {path.suffix for path in Path("data/runs").iterdir()} == {".jsonl"}
    assert (embed(sentences) == before).all()


@pytest.mark.parametrize("release", STUDIES)
def test_a_releases_tasks_questions_messages_and_settings_open(release):
    shutil.copytree(STUDIES[release], ".", dirs_exist_ok=True)
    Path("data/scenes").symlink_to(ROOT / "data/scenes")
    assert read_study().parameters["n_reps"] == 30
    for path in Path("data/tasks").iterdir():
        task = experiment("simulated:", path).task
        assert len(task.personas) == path.read_text().count("[[personas]]")
        assert len(task.stimuli) == path.read_text().count("[[stimuli]]")
    for path in Path("data").glob("questions/*"):
        assert len(load_questions(path)) == len(path.read_text().splitlines())
    for path in Path("data").glob("messages/*"):
        assert experiment("simulated:", message=path).message == path.read_text().strip()


@pytest.mark.parametrize("name", ["logs/served/five-repetitions", "bb67c70/logs/eight-questions"])
def test_a_released_result_still_opens(name):
    path = RELEASE / f"{name}.json"
    assert_holds(Result.read(path).to_dict(), json.loads(path.read_bytes()))


@pytest.mark.parametrize("kind", ["served", "function"])
def test_a_log_of_version_1_resumes_and_grows(kind, tmp_path, capsys):
    (source,) = (RELEASE / "logs" / kind).glob("*.jsonl")
    log = Path(shutil.copy(source, tmp_path))
    with Loopback(Agents(own=0.3, peer=0.2)) as server:
        model, url = (agent, None) if kind == "function" else ("compatible:agents", server.url)
        options = {"base_url": url, "agents": 2, "out": tmp_path}
        if kind == "function":
            assert bsync.measure(model, reps=1, dry_run=True, **options).to_dict()["calls"] == 80
            (name,) = re.findall(r'named\(agent, "(.+)"\)', capsys.readouterr().err)
            model = bsync.named(agent, name)
        assert bsync.measure(model, reps=1, dry_run=True, **options).to_dict()["calls"] == 0
        assert log.read_bytes() == source.read_bytes()
        result = bsync.measure(model, reps=5, **options).to_dict()
    assert list(tmp_path.glob("*.jsonl")) == [log]
    assert len(read_log(log)[1]) == 5 * 80
    assert len(server.requests) == (4 * 80 if kind == "served" else 0)
    released = json.loads(source.with_name("five-repetitions.json").read_bytes())
    for key in ("comparisons", "convergence", "probe", "by_round", "replies"):
        assert_holds(result[key], released[key], key)


def test_a_log_of_questions_resumes_with_its_files(tmp_path):
    out = shutil.copytree(RELEASE / "bb67c70/logs", tmp_path / "out")
    logs = set(out.glob("compatible*.jsonl"))
    files = {"questions": out / "questions.jsonl", "message": out / "message.txt", "out": out}
    with Loopback(Voters(copies=0.5, keeps=0.5)) as server:
        result = bsync.measure("compatible:voters", base_url=server.url, agents=3, **files)
    assert len(server.requests) == 6 * 12
    assert set(out.glob("compatible*.jsonl")) == logs
    result, released = result.to_dict(), json.loads((out / "eight-questions.json").read_bytes())
    for key in ("answer_gaps", "comparisons", "pressure_rise"):
        assert_holds(result[key], released[key], key)
    for key in ("answers", "followed", "pressure"):  # A share's interval now stays within 0 and 1.
        assert_holds(result[key], without_intervals(released[key]), key)
