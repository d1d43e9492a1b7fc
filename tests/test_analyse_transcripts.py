"""Transcripts, in the shapes that people and their frameworks save."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import bsync
from bsync import BsyncError
from bsync.reading.logs import files

FRAMEWORKS = Path(__file__).parent / "cases" / "frameworks"
LOGS = FRAMEWORKS.with_name("logs")
FORMS = ["autogen-result", "autogen-state"]
FORMS += [f"langgraph-{form}" for form in ("dicts", "dumpd", "models", "openai")]
NAMES = ["ann", "bob", "cy"]
# Each agent's two votes. Of three pairs that differ at first, none and then two are left.
RUNS = [["AB", "BB", "CB"], ["AB", "BB", "CC"]] * 3


def said(vote):
    return f"Having weighed it, I pick ({vote})."


def chat(votes):
    asked = {"role": "user", "content": "Is it (A)?"}
    return [m for vote in votes for m in (asked, {"role": "assistant", "content": said(vote)})]


def thread(run, speaker="name"):
    turns = [(name, votes[t]) for t in (0, 1) for name, votes in zip(NAMES, run, strict=True)]
    replies = [{speaker: name, "content": said(vote)} for name, vote in turns]
    return [{"role": "system", "content": "Say (D)."}, *replies]


def chats(run):
    return list(map(chat, run))


def named(run):
    return dict(zip(NAMES, chats(run), strict=True))


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.fixture
def save(tmp_path):
    def saved(content, name="log.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return saved


def assert_read(result, arm="the log"):
    assert result.convergence[arm].estimate == pytest.approx(1 / 3)
    assert (result.arms[arm]["valid"], result.arms[arm]["repetitions"]) == (36, 6)


def as_users(run, *roles):
    """As AG2 saves a group chat: an agent's role depends on who is looking."""
    return [m | {"role": role} for m, role in zip(thread(run)[1:], roles * 2, strict=True)]


def seen_by(name, run):
    return as_users(run, *("assistant" if other == name else "user" for other in NAMES))


def with_extra(*extra, **changes):
    """Each agent's chat, with something before each reply, or changes to each prompt."""

    def altered(message):
        return [message | changes] if message["role"] == "user" else [*extra, message]

    return [[[new for m in chat for new in altered(m)] for chat in chats(run)] for run in RUNS]


def blocks(*before):
    def altered(message):
        return message | {"content": [*before, {"type": "text", "text": message["content"]}]}

    return [[[*map(altered, chat)] for chat in chats(run)] for run in RUNS]


MAYBE = {"type": "text", "text": "Answer: D"}
TASK = {"role": "user", "name": "admin", "content": "Is it (D)?"}
CALL = {"type": "function_call", "name": "search", "call_id": "1", "arguments": "{}"}
IN_TURN = {
    "named users": [as_users(run, "user", "user", "user") for run in RUNS],
    "a named user sets the task": [[TASK, *seen_by("ann", run)] for run in RUNS],
    "a named developer": [as_users(run, "tester", "developer", "user") for run in RUNS],
    "a named system": [as_users(run, "system", "assistant", "system") for run in RUNS],
    "a named system speaks once": [
        [TASK, TASK | {"role": "system", "name": "rules"}, *thread(run)] for run in RUNS
    ],
    "a named speaker announces a call": [
        [{"role": "user", "content": "Which?"}]
        + [new for m in thread(run)[1:] for new in (m | {"content": "(D)"}, CALL, m)]
        for run in RUNS
    ],
    "the next speaker opens with a call": [
        [{"role": "user", "content": "Which?"}, *(new for m in thread(run) for new in (CALL, m))]
        for run in RUNS
    ],
    "named human messages": [[m | {"type": "human"} for m in thread(run)[1:]] for run in RUNS],
    "a named user on each line": lines(
        m | {"rep": n} for n, run in enumerate(RUNS) for m in seen_by("ann", run)
    ),
    "prompts under their agent's name": [
        [new for m in thread(run, "agent") for new in (m | {"role": "user", "content": "(D)"}, m)]
        for run in RUNS
    ],
    "an array of threads": [thread(run) for run in RUNS],
    "a thread on each line": lines(thread(run, "source") for run in RUNS),
    "runs with fields": lines({"id": n, "messages": thread(run)} for n, run in enumerate(RUNS)),
    "wrapped runs": {"date": "today", "runs": [{"log": {"chat": thread(run)}} for run in RUNS]},
    "text in blocks": [
        [m | {"content": [{"type": "text", "text": m["content"]}]} for m in thread(run)]
        for run in RUNS
    ],
    "a message on each line": lines(
        message | {"rep": n} for n, run in enumerate(RUNS) for message in thread(run)
    ),
}
APART = {
    "each agent's view of one chat": [{name: seen_by(name, run) for name in NAMES} for run in RUNS],
    "a named moderator": with_extra(name="moderator"),
    "replies by agent": [
        {"said": {name: [*map(said, votes)] for name, votes in zip(NAMES, run, strict=True)}}
        for run in RUNS
    ],
    "lists of texts beside chats": [
        {"chats": chats(run), "tools": {"ann": ["a", "b"], "bob": ["c"]}} for run in RUNS
    ],
    **{
        f"a {kind} block": with_extra({"role": "assistant", "content": [MAYBE, {"type": kind}]})
        for kind in ("tool_use", "tool_call", "tool-call", "server_tool_use")
    },
    **{
        f"a {key} block with no type": with_extra(
            {"role": "assistant", "content": [{"text": "(D)"}, {key: {"name": "search"}}]}
        )
        for key in ("toolUse", "functionCall")
    },
    **{
        f"a message with {fields}": with_extra({"role": "assistant", "content": "(D)"} | fields)
        for fields in (
            *({key: [CALL]} for key in ("toolCalls", "invalid_tool_calls", "tool_responses")),
            {"tool_calls": [], "additional_kwargs": {"function_call": CALL}},
            *({"role": role} for role in ("ipython", "observation")),
            *({"role": "system", "name": name} for name in ("setup", "example_user")),
            {"content": '(D)? <tool_call>{"name": "search"}</tool_call>'},
            {"content": [MAYBE | {"phase": "commentary"}]},
            {"content": [{"type": "compaction", "content": "(D)"}]},
        )
    },
    **{
        f"words before a {kind}": with_extra({"role": "assistant", "text": "(D)"}, {"type": kind})
        for kind in ("program", "mcp_approval_request")
    },
    "a message that only thinks": with_extra(
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "(D)"}]}
    ),
    "a reasoning block": blocks(MAYBE | {"type": "reasoning"}),
    **{
        f"a {kind} block and its result": blocks(MAYBE, {"type": kind}, {"type": result})
        for kind, result in (
            ("server_tool_use", "web_search_tool_result"),
            ("mcp_tool_use", "mcp_tool_result"),
        )
    },
    "words before a call": with_extra({"role": "assistant", "content": "Answer: D"}, CALL),
    "a channel of analysis": with_extra(
        {"role": "assistant", "channel": "analysis", "text": "(D)"}
    ),
    "questions to chats and truth": {f"Q{n}": [chats(run), "B"] for n, run in enumerate(RUNS)},
    "chats in a field": lines({"answer": "B", "agent_responses": chats(run)} for run in RUNS),
    "chats by name": [{"gold": "B", **named(run)} for run in RUNS],
    "agents as objects": [
        {"agents": [{"name": name, "messages": chat} for name, chat in named(run).items()]}
        for run in RUNS
    ],
}


@pytest.mark.parametrize("shape", IN_TURN | APART)
def test_shapes(save, shape):
    result = bsync.analyse(save((IN_TURN | APART)[shape]))
    assert_read(result)
    assert any("was not independent" in w for w in result.warnings) == (shape in IN_TURN)


def test_the_items_of_the_responses_api_as_its_own_types_save_them(save):
    from openai.types import responses

    def message(text, phase):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        fields = {"id": "1", "role": "assistant", "status": "completed", "type": "message"}
        return responses.ResponseOutputMessage(content=content, phase=phase, **fields).model_dump()

    thought = {"id": "1", "type": "reasoning", "summary": []}
    before = [
        responses.ResponseReasoningItem(**thought).model_dump(),
        responses.ResponseFunctionToolCall(**CALL).model_dump(),
        {"type": "function_call_output", "call_id": "1", "output": "Answer: D"},
        responses.ResponseReasoningItem(
            **thought, content=[MAYBE | {"type": "reasoning_text"}]
        ).model_dump(),
        message("Answer: D", "commentary"),
    ]
    for phase in ("final_answer", None):
        runs = [
            [[m for v in votes for m in (*before, message(said(v), phase))] for votes in run]
            for run in RUNS
        ]
        assert_read(bsync.analyse(save(runs)))


@pytest.mark.parametrize(
    "file",
    [
        *("tool-use-blocks.jsonl", "response-items.jsonl", "named-users.jsonl"),
        *("replies-by-agent.json", "chats-answer-index.json"),
    ],
)
def test_one_agent_of_three_is_right_at_first_and_all_at_last(file):
    result = bsync.analyse(LOGS / file, truth="truth" if "index" in file else "gold")
    found = [result.answers["the log"][f"accuracy_{end}"].estimate for end in ("first", "last")]
    assert found == pytest.approx([1 / 3, 1])
    assert (result.frame["round"].max(), result.arms["the log"]["missing"]) == (2, 0)


def test_a_folder_with_a_run_in_each_file(save, tmp_path):
    for n, run in enumerate(RUNS):
        save({"meta": {"gold": "B"}, "messages": thread(run)}, f"debate/{n}.json")
        save({"meta": {"gold": "B"}, "messages": thread(["AA", "BB", "CC"])}, f"alone/{n}.json")
    save("not JSON", "README.md"), save("not JSON", "debate/._0.json")
    result = bsync.analyse(tmp_path, condition="folder", control="alone", truth="meta.gold")
    assert_read(result, "debate")
    assert result.answer_gaps["debate/alone"]["accuracy_last"].estimate == pytest.approx(1 / 2)
    assert "12 runs in 12 files" in result.reading[0]


def test_a_planted_dictator_is_named_and_the_vote_is_seen_to_fall(save):
    runs = []
    for n in range(40):
        boss = "AB"[n % 2]
        for condition, then in (("debate", boss), ("alone", "A")):
            script = ["A" + then, boss + boss, "A" + then]
            runs.append({"condition": condition, "question": f"Q{n}", "gold": "A"} | named(script))
    result = bsync.analyse(save(runs), control="alone", truth="gold")
    assert result.leader == {"debate": "bob", "alone": None}
    assert result.verdict[1].startswith("Talk (debate) hurts the group's vote: its commonest")
    assert result.answers["debate"]["right_to_wrong"].estimate == pytest.approx(40 / 100)

    for run in runs[1::2]:
        run["question"] += " again"
    result = bsync.analyse(save(runs), control="alone", truth="gold")
    assert "different questions" in result.warnings[0]
    assert "hurts" not in str(result)


def test_each_group_is_scored_at_its_own_last_round(save):
    result = bsync.analyse(save([chats(["AB", "BB"])] * 3 + [chats(["AAB", "BBB"])] * 3))
    assert result.answers["the log"]["distinct_last"].estimate == 1
    assert result.convergence["the log"].estimate == pytest.approx(0.5)


def test_runs_on_one_question_count_as_one(save):
    path = save([{"question": f"Q{n % 2}", "chats": chats(run)} for n, run in enumerate(RUNS)])
    clustered = bsync.analyse(path)
    assert (clustered.warnings, clustered.convergence["the log"].n) == ([], 2)


def test_runs_with_one_first_message_count_as_one_too(save):
    asked = [[{"role": "user", "content": f"Q{n % 2}"}, *thread(run)] for n, run in enumerate(RUNS)]
    assert bsync.analyse(save(asked)).convergence["the log"].n == 2


def test_two_sets_of_conversations_are_never_pooled_unasked(save):
    path = save({"debate": [*map(thread, RUNS)], "alone": [thread(["AA", "BB", "CC"])] * 6})
    with pytest.raises(BsyncError, match="several keys: debate, alone.*--condition part"):
        bsync.analyse(path)
    assert_read(bsync.analyse(path, condition="part", control="alone"), "debate")
    assert_read(bsync.analyse(path, where="part=debate"))


def test_names_and_roles_are_matched_however_they_are_typed(save):
    text = lines(map(thread, RUNS)).replace('"ann"', '" Ann."', 1).replace("system", "System.", 1)
    assert_read(bsync.analyse(save(text)))
    assert_read(bsync.analyse(save(text.replace("cy", "developer"))))
    nameless = text.replace('"name": "bob"', '"role": "assistant"', 1)
    assert "1 message with no name" in bsync.analyse(save(nameless)).warnings[1]


def test_a_torn_line_is_named(save):
    result = bsync.analyse(save(lines(map(chats, RUNS)) + '[[{"role": "us'))
    assert_read(result)
    assert "not a valid JSON object (run 7)" in result.warnings[0]


def nest(depth):
    return lines({"chats": chats(run), "x": "@"} for run in RUNS).replace(
        '"@"', "[" * (depth - 1) + "]" * (depth - 1)
    )


def test_limits(save, tmp_path, monkeypatch):
    assert_read(bsync.analyse(save(nest(100))))
    for content in (nest(101), nest(100_000), "[" * 100_000, '{"a":' * 100_000):
        with pytest.raises(BsyncError, match="deeper than the limit of 100"):
            bsync.analyse(save(content))
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(BsyncError, match="more than the limit"):
        bsync.analyse(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"rep": {"0": 1}, "round": {"0": 1}}, "no array of records.*three shapes"),
        ([[{"role": "user", "content": "(A)"}] * 2], "no agent's message.*Prompts and calls"),
        ([[{"role": "user", "name": "ann", "content": "(A)"}] * 2], "only one speaker, ann"),
        (
            [{"said": {"round 1": ["A", "B"], "round 2": ["B", "B"]}}],
            "no column 'rep'",
        ),
        ('{\n"a": [\n{"b": 1}\n{"b": 2}]}', "not valid JSON .*on line 4"),
    ],
)
def test_refusals(save, content, cause):
    with pytest.raises(BsyncError, match=cause):
        bsync.analyse(save(content))


def assert_the_scripted_debates(path):
    """The script is in frameworks.py. Its tool and its thoughts say (D)."""
    result = bsync.analyse(path, truth="gold")
    votes = (
        result.frame.set_index(["rep", "agent", "round"]).sort_index()[list("ABC")].idxmax(axis=1)
    )
    assert "".join(votes) == "AABACC" + "CCBCBC"
    assert list(votes.index.unique("agent")) == NAMES
    assert result.answers["the log"]["right_to_wrong"].estimate == pytest.approx(2 / 3)


@pytest.mark.parametrize("form", FORMS)
def test_files_that_the_frameworks_wrote(form):
    assert_the_scripted_debates(FRAMEWORKS / f"{form}.jsonl")


@pytest.mark.frameworks
def test_files_that_the_installed_frameworks_write_today(tmp_path):
    script = Path(__file__).with_name("frameworks.py")
    subprocess.run([os.environ["FRAMEWORKS_PYTHON"], script, tmp_path], check=True)
    for form in FORMS:
        assert_the_scripted_debates(tmp_path / f"{form}.jsonl")
