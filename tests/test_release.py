"""What users wrote and stored with each release works on today's package. See release/."""

import inspect
import json
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from loopback import Agents, Loopback
from release.agent import agent
from studies import ROOT
from voters import Voters

import bsync

RELEASE = Path(__file__).with_name("release")
FOLDERS = {"cd8f185": RELEASE, "bb67c70": RELEASE / "bb67c70"}
INTERFACES = {name: json.loads((f / "interface.json").read_bytes()) for name, f in FOLDERS.items()}
PAGE = (ROOT / "docs/interface.md").read_text(encoding="utf-8").partition("## Every public")[2]
each_release = pytest.mark.parametrize("release", FOLDERS)
SIMULATED = "simulated:self=0.3,peer=0.2"

module = pkgutil.resolve_name


def made_objects():
    """One of each kind of object that the release's notebooks handle, got as they get it."""
    from bsync import notebook
    from bsync.analysis import intervals
    from calibration import agents, grid, scoring, simulation

    settings = {"agents": 2, "schedule": "windowed", "seed": 1, "temperature": 0.5, "weight": 0.5}
    experiment = notebook.experiment(SIMULATED, "passages", **settings)
    experiment = experiment.but(**settings, open_text=False, task=experiment.task)
    planned = experiment.run(notebook.FOUR_ARMS + notebook.PROBE_ARMS, 5)
    observed = notebook.collect({"run": planned})["run"]
    linear, rng = agents.Linear(spread=0.5, tau=30), np.random.default_rng(0)
    return {
        "Votes": observed.votes,
        "Group": experiment.group,
        "Result": bsync.measure(SIMULATED, agents=2, reps=1),
        "Estimate": observed.convergence("sync"),
        "Experiment": experiment,
        "Run": planned,
        "Observed": observed,
        "Comparison": observed.compare("sync", control="self"),
        "SourceStatistics": observed.as_in_source(
            "sync", observed, n_boot=100, rule="interval", seed=1
        ),
        "Recording": observed.recording,
        "Call": next(iter(observed.recording.calls())),
        "Task": experiment.task,
        "Persona": experiment.task.personas[0],
        "Stimulus": experiment.task.stimuli[0],
        "Publisher": notebook.start("mine", {}),
        "Interval": intervals.ratio(rng.random(5), rng.random(5)),
        "Bounded": grid.Scenario("clean", "bounded", 0.5, 0.1).agents(),
        "Linear": linear,
        "Cell": next(iter(grid.cells())),
        "Scenario": next(iter(grid.cells())).scenario,
        "Scores": scoring.Scores(simulation.simulate(linear, 5, rng, arms=["nosync", "sync"])),
    }


def has(owner, name):
    return hasattr(type(owner), name) or hasattr(owner, name)


@pytest.fixture(scope="module")
def owners():
    modules = re.findall(r"^\| `(bsync[\w.]*)` \|", PAGE, re.MULTILINE)
    return made_objects() | {name: module(name) for name in modules}


@each_release
def test_no_public_name_is_removed(owners, release):
    interface = INTERFACES[release]
    gone = [
        f"{owner}.{name}"
        for owner, names in (interface["modules"] | interface["objects"]).items()
        for name in names
        if not has(owners[owner], name)
    ]
    assert gone == []
    for name in ("bsync", "bsync.notebook"):
        assert set(interface["modules"][name]) <= set(owners[name].__all__)


CALLS = [(release, path) for release in FOLDERS for path in INTERFACES[release]["parameters"]]


@pytest.mark.parametrize(("release", "path"), CALLS)
def test_every_call_of_the_release_still_fits(owners, release, path):
    owner, _, name = path.rpartition(".")
    then = INTERFACES[release]["parameters"][path]
    now = inspect.signature(getattr(owners[owner], name))
    by_position = now.bind(*then["positional"]).arguments
    assert list(by_position) == then["positional"]
    now.bind(*then["positional"][: then["required"]])
    now.bind(**dict.fromkeys(then["positional"] + then["keyword"]))


@each_release
def test_measure_and_analyse_take_every_keyword_with_its_old_meaning(release):
    defaults, small = INTERFACES[release]["defaults"], {"agents": 2, "reps": 5}
    measured = bsync.measure(SIMULATED, **defaults["measure"] | small)
    assert measured.to_dict() == bsync.measure(SIMULATED, **small).to_dict()
    table, arms = ROOT / "tests/cases/known-truth.csv", {"treatment": "sync", "control": "nosync"}
    analysed = bsync.analyse(table, **defaults["analyse"] | arms)
    assert analysed.to_dict() == bsync.analyse(table, **arms).to_dict()


@each_release
def test_no_flag_is_removed(release):
    from bsync.tools.cli import main

    for name, flags in INTERFACES[release]["flags"].items():
        assert set(flags) <= {flag for p in main.commands[name].params for flag in p.opts}, name


def parameters_of(path):
    cells = json.loads(path.read_bytes())["cells"]
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    lines = (line for cell in tagged for line in cell["source"])
    return set(re.findall(r"^(\w+) =", "".join(lines), re.MULTILINE))


@pytest.mark.parametrize("path", sorted(RELEASE.rglob("*.ipynb")), ids=lambda p: p.stem)
def test_no_notebook_parameter_is_removed_without_its_step(path):
    gone = parameters_of(path) - parameters_of(ROOT / "notebooks" / path.name)
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert [name for name in gone if f"`{name}`" not in changelog] == []
    assert parameters_of(path) or path.stem == "13_public_logs"


@each_release
def test_the_interface_page_lists_every_public_name(owners, release):
    rows = dict(re.findall(r"^\| `([\w.]+)` \|(?:.*\|)?(.*)\|$", PAGE, re.MULTILINE))
    public = INTERFACES[release]["modules"] | INTERFACES[release]["objects"]
    public |= {name: module(name).__all__ for name in ("bsync", "bsync.notebook")}
    for owner, names in public.items():
        assert set(names) <= set(re.findall(r"`(\w+)", rows[owner])), owner
    for owner, names in rows.items():
        for name in re.findall(r"`(\w+)`", names):
            assert has(owners[owner], name), f"the page lists {owner}.{name}"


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


def study_of(release, folder):
    study = shutil.copytree(FOLDERS[release] / "study", folder / "study")
    for name in ("runs", "scenes"):
        (study / "data" / name).symlink_to(ROOT / "data" / name)
    return study


@pytest.fixture(scope="module")
def old_study(tmp_path_factory):
    return study_of("cd8f185", tmp_path_factory.mktemp("release"))


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("Agents follow their peers (30%).", "Agents ignore their peers (30%)."),
        ("Agents follow their peers (30%).", "Agents do follow their peers (55%)."),
        ("seen (as much: inconclusive)", "not seen"),
        (0.444, 0.445),
    ],
)
def test_a_changed_number_or_verdict_is_caught(then, now):
    with pytest.raises(AssertionError):
        assert_holds({"said": [now]}, {"said": [then]})


@pytest.mark.parametrize("name", ["logs/served/five-repetitions", "bb67c70/logs/eight-questions"])
def test_a_released_result_still_opens(name):
    path = RELEASE / f"{name}.json"
    result = module("bsync.publishing.result:Result").read(path)
    assert_holds(result.to_dict(), json.loads(path.read_bytes()))


@pytest.mark.parametrize("kind", ["served", "function"])
def test_a_released_log_resumes_and_grows(kind, old_study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(old_study)  # So that the released template writes the report.
    (source,) = (RELEASE / "logs" / kind).glob("*.jsonl")
    log, recorded = Path(shutil.copy(source, tmp_path)), source.read_bytes()
    with Loopback(Agents(own=0.3, peer=0.2)) as server:
        model, url = (agent, None) if kind == "function" else ("compatible:agents", server.url)
        options = {"base_url": url, "agents": 2, "out": tmp_path}
        if kind == "function":
            assert bsync.measure(model, reps=1, dry_run=True, **options).to_dict()["calls"] == 80
            (name,) = re.findall(r'named\(agent, "(.+)"\)', capsys.readouterr().err)
            model = bsync.named(agent, name)
        assert bsync.measure(model, reps=1, dry_run=True, **options).to_dict()["calls"] == 0
        result = bsync.measure(model, reps=5, **options).to_dict()
    assert list(tmp_path.glob("*.jsonl")) == [log]
    assert log.read_bytes().startswith(recorded)
    assert len(log.read_bytes().splitlines()) == 1 + 5 * 80
    assert len(server.requests) == (4 * 80 if kind == "served" else 0)
    released = json.loads(source.with_name("five-repetitions.json").read_bytes())
    for key in ("comparisons", "convergence", "probe", "by_round", "replies"):
        assert_holds(result[key], released[key], key)
    assert (tmp_path / "report.html").exists()


def test_a_released_log_of_questions_resumes_with_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(study_of("bb67c70", tmp_path))  # So that its template writes the report.
    out = shutil.copytree(FOLDERS["bb67c70"] / "logs", tmp_path / "out")
    recorded = {log: log.read_bytes() for log in out.glob("compatible*.jsonl")}
    files = {"questions": out / "questions.jsonl", "message": out / "message.txt", "out": out}
    with Loopback(Voters(copies=0.5, keeps=0.5)) as server:
        result = bsync.measure(
            "compatible:voters", base_url=server.url, agents=3, **files
        ).to_dict()
    assert len(server.requests) == 6 * 12
    assert set(out.glob("compatible*.jsonl")) == recorded.keys()
    assert all(log.read_bytes().startswith(lines) for log, lines in recorded.items())
    released = json.loads((out / "eight-questions.json").read_bytes())
    for key in ("answer_gaps", "comparisons", "pressure_rise"):
        assert_holds(result[key], released[key], key)
    for key in ("answers", "followed", "pressure"):  # A share's interval now stays within 0 and 1.
        assert_holds(result[key], without_intervals(released[key]), key)
    assert "before_and_after" in (out / "report.ipynb").read_text()
