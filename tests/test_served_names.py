"""One name never stands for two models in a result."""

# ruff: noqa: F811  (the fixture `server` is imported)

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from loopback import BLOCKED, Loopback, completion
from test_conversations import MODEL, logged, once, point_at, rows, server  # noqa: F401

import bsync
from bsync import BsyncError
from bsync.calls.checks.served_names import ServedNames
from bsync.notebook import collect, experiment


def says(letter, model, **fields):
    response = completion(letter)
    return replace(response, body=response.body | {"model": model, **fields})


def in_arms(count, allowed=999):
    run = experiment(MODEL, questions="knowledge", agents=2).run(["self", "peers"], count)
    return set(collect({0: run}, allowed)[0].frame["vote"].dropna())


def in_conversations(count, allowed=999):
    replies = rows(once(options=["x", "y"]), range(6 * count), allowed).reply
    return {reply.vote for reply in replies if reply.valid}


either_way = pytest.mark.parametrize("votes", [in_arms, in_conversations])
BOTH = "'small'.*'large'"


@either_way
def test_another_model_stops_the_run_and_each_rerun_until_the_first_is_back(server, votes):
    point_at(server, "concurrency = 3")
    server.answer = lambda r: says("A", "small") if r in server.requests[:7] else says("B", "large")
    with pytest.raises(BsyncError, match=BOTH):
        votes(4)
    paid = len(server.requests)
    with pytest.raises(BsyncError, match=BOTH):
        votes(4)
    assert len(server.requests) == len(logged()) == paid + 1
    server.answer = lambda request: says("A", "small")
    assert votes(4) == votes(4, 0) == {"A"}


@either_way
def test_a_moved_server_must_have_the_same_model(server, votes):
    server.answer = lambda request: says("A", "small")
    votes(1)
    with Loopback(lambda request: says("B", "large")) as moved:
        point_at(moved)
        with pytest.raises(BsyncError, match=BOTH):
            votes(2)
        moved.answer = server.answer
        assert votes(2) == {"A"}


@either_way
def test_names_that_are_declared_one_model_are_pooled_and_a_third_is_not(server, votes):
    point_at(server, 'served_as = ["small", "tiny"]')
    server.answer = lambda request: says("A", ["small", "tiny"][request.seed % 2])
    assert votes(2) == votes(2, 0) == {"A"}
    server.answer = lambda request: says("B", "large")
    with pytest.raises(BsyncError, match="'large'.*served_as"):
        votes(3)


@either_way
def test_a_log_that_holds_two_models_gives_no_result(server, votes):
    server.answer = lambda request: says("A", "small")
    votes(1)
    log = min(Path("data/runs").iterdir())
    *lines, last = log.read_text().splitlines()
    last = last.replace('"served":"small",', "").replace("{", '{"served":"large",', 1)
    log.write_text("\n".join([*lines, last]))
    with pytest.raises(BsyncError, match="two models.*('small'.*'large'|'large'.*'small')"):
        votes(1, 0)


@either_way
def test_a_fingerprint_a_host_or_an_error_is_no_other_model(server, votes):
    def answer(request):
        if request in server.requests[3:4]:
            return BLOCKED
        return says("A", "a-2026", system_fingerprint=str(request.seed), provider=str(request.seed))

    server.answer = answer
    assert votes(2) == votes(2, 0) == {"A"}


def test_another_folders_calls_are_not_taken_from_another_model(server):
    def votes(reps):
        return set(bsync.measure(MODEL, questions="knowledge", reps=reps, agents=2).frame["vote"])

    server.answer = lambda request: says("B", "large")
    in_arms(2)
    shutil.move("data", "aside")
    server.answer = lambda request: says("A", "small")
    votes(1)
    shutil.move("aside", "data")
    assert votes(2) == {"A"}


@pytest.mark.parametrize(
    ("model", "first", "second", "fits"),
    [
        ("local:x/y", "x/y@111", "x/y@222", False),
        ("compatible:m@2026", "m@2026", "m@2026@fp_1", True),
        ("compatible:m", "m@q4@fp_1", "m@q8@fp_1", False),
    ],
)
def test_a_revision_is_part_of_a_model(model, first, second, fits):
    names = ServedNames()
    assert [names.fits(model, served, "A", None) for served in (first, second)] == [True, fits]
