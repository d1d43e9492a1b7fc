"""The table of `calls_of`, as a frame or saved, turned into one with a row for each answer."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from bsync.errors import BsyncError
from bsync.experiment.arms import ARMS, SHARED
from bsync.experiment.asks import COLUMNS_OF_CALLS
from bsync.experiment.schedules import SCHEDULES
from bsync.reading.logs import call_answers, selection
from bsync.reading.logs.call_answers import literal
from bsync.reading.logs.cells import cleaned, counted, listing
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import at, find, lookup

MARKS = {"entry", "item", "attempt", "status", "also_for"}
HOW_TO_TAG = 'Give each request for an answer tags={"round": 1, "agent": 0}, which costs no call'
ARM_TAGS = ("condition", "arm")


def is_table_of_calls(table: pd.DataFrame) -> bool:
    """Whether it has the columns that only `calls_of` gives."""
    return set(table.columns) >= MARKS


def as_replies(
    saved: pd.DataFrame, options: Options, given: Collection[str]
) -> tuple[pd.DataFrame, Options]:
    """A table of answers and the options that read it. The flags that are `given` are kept."""
    if options.round_columns:
        raise BsyncError("A table of calls has a row for each round: drop --round-columns.")
    tags = _tags_of(saved)
    calls = _as_texts(saved, tags)
    reading = [f"It is a table of {counted(len(calls), 'call')}."]
    calls = _last_attempts(calls[calls["status"] != "check"], tags, reading)
    calls = _under_every_label(calls, tags, reading)
    options = _with_keys(calls, options, given)
    calls = _placed(calls, options, reading)
    if options.condition == ("arm",) and "rep" in tags and calls["arm"].isin(ARMS).all():
        calls, options = _of_an_experiment(calls, options, reading)
    calls = _with_shared_rounds(calls, options, reading)
    calls = selection.filtered(calls, options.where)
    calls, options = call_answers.with_answers(calls, replace(options, where=()), reading)
    _check_one_answer_each(calls, options, tags)
    calls = _without_guests(calls, options, reading)

    keys = (*options.condition, *options.rep, *options.round, *options.agent, *options.cluster)
    answers = (*options.categories, options.answer, options.truth, options.weight_column)
    wanted = {*keys, *answers, *tags, "model", "text", call_answers.ASKED}
    table = calls[[title for title in calls if title in wanted]]
    table.attrs = saved.attrs | {"reading": [reading[0], _parts(options), *reading[1:]]}
    table.attrs["texts"] = {"asked": call_answers.ASKED, "said": "text"}
    return table, options


def _tags_of(saved: pd.DataFrame) -> list[str]:
    """Reading a table adds columns such as `value.1`, which are no tags."""
    return [title for title in saved if title.partition(".")[0] not in COLUMNS_OF_CALLS]


def _as_texts(saved: pd.DataFrame, tags: list[str]) -> pd.DataFrame:
    """Every cell as a text, or "", so that a frame and its CSV are read alike."""
    calls = saved.reindex(columns=[*COLUMNS_OF_CALLS, *tags]).astype(object)
    calls = calls.where(calls.notna(), "").map(str).astype(object)
    # A blank in a column of 1s and 2s makes them 1.0, 2.0.
    for title in ("item", "attempt", *tags):
        calls[title] = calls[title].map({cell: cleaned(cell) for cell in calls[title].unique()})
    return calls


def _last_attempts(calls: pd.DataFrame, tags: list[str], reading: list[str]) -> pd.DataFrame:
    """The attempts at one request differ only in their outcome, in whatever order they stand."""
    attempt = pd.to_numeric(calls["attempt"], errors="coerce").to_numpy()
    if pd.isna(attempt).any():
        raise BsyncError(f"The attempt on {at(calls, pd.isna(attempt))} is not a number.")
    request = calls.groupby(["entry", "item", *tags, "model", "messages", "options"]).ngroup()
    rows = pd.DataFrame({"request": request.to_numpy(), "attempt": attempt})
    rows["twin"] = rows.groupby(["request", "attempt"]).cumcount()  # Equal requests are several.
    is_last = rows["attempt"] == rows.groupby(["request", "twin"])["attempt"].transform("max")
    if not is_last.all():
        earlier = counted((~is_last).sum(), "earlier attempt")
        reading.append(f"Only a request's last attempt counts: {earlier} left out.")
    return calls[is_last.to_numpy()]


def _under_every_label(calls: pd.DataFrame, tags: list[str], reading: list[str]) -> pd.DataFrame:
    """A call that several requests share stands once, and `also_for` has its other labels."""
    shared = calls[~calls["also_for"].isin(["", "()", "[]"])]
    places, copies = [], []
    for place, call in zip(shared.index, shared.to_dict("records"), strict=True):
        others = literal(call["also_for"])
        if not isinstance(others, tuple | list) or not all(isinstance(o, dict) for o in others):
            raise BsyncError(
                f"also_for on {calls.index.name} {place} is not as calls_of wrote it. Save the "
                "table again, with to_csv."
            )
        for labels in others:
            copy = call | dict.fromkeys(tags, "")
            for name, value in labels.items():
                copy[cleaned(name)] = "" if value is None else cleaned(value)
            places.append(place)
            copies.append(copy)
    if not copies:
        return calls
    reading.append(f"{counted(len(shared), 'shared call')} counted under each of their labels.")
    added = pd.DataFrame(copies, pd.Index(places, name=calls.index.name), dtype=object)
    every = pd.concat([calls, added]).fillna("")
    every.attrs = calls.attrs
    return every


def _with_keys(calls: pd.DataFrame, options: Options, given: Collection[str]) -> Options:
    """The options, with the columns of the keys as the table spells them."""
    for key in ("round", "agent"):
        if key not in given and not lookup(calls, key):
            raise BsyncError(
                f"These calls have no tag '{key}'. {HOW_TO_TAG}, or name your own tag with --{key}."
            )

    def titles(names: Collection[str], flag: str) -> tuple[str, ...]:
        return tuple(find(calls, name, flag) for name in names)

    return replace(
        options,
        condition=titles(options.condition or _arm_tag(calls), "--condition"),
        rep=titles(options.rep if "rep" in given else ["item"], "--rep"),
        round=titles(options.round, "--round"),
        agent=titles(options.agent, "--agent"),
        cluster=titles(options.cluster, "--cluster"),
    )


def _arm_tag(calls: pd.DataFrame) -> list[str]:
    tags = [name for name in ARM_TAGS if lookup(calls, name)]
    if len(tags) > 1:
        raise BsyncError(
            "These calls have both the tags condition and arm. Name the one that tells the arms "
            "apart, or both, with --condition."
        )
    return tags or ["entry"]


def _placed(calls: pd.DataFrame, options: Options, reading: list[str]) -> pd.DataFrame:
    """The calls that have a round and an agent."""
    is_placed = (calls[[*options.round, *options.agent]] != "").all(axis=1).to_numpy()
    if not is_placed.any():
        raise BsyncError(f"No call has both a round and an agent. {HOW_TO_TAG}.")
    if not is_placed.all():
        reading.append(f"{counted((~is_placed).sum(), 'call')} with no round or agent left out.")
    return calls[is_placed]


def _of_an_experiment(
    calls: pd.DataFrame, options: Options, reading: list[str]
) -> tuple[pd.DataFrame, Options]:
    """The calls of `experiment(…).run(…)`, whose arms and schedules have a known meaning."""
    is_talk = calls["arm"].isin([name for name, arm in ARMS.items() if arm.is_dialogue])
    if not is_talk.any():
        raise BsyncError(f"The arms {listing(calls['arm'].unique())} have no rounds of talk.")
    if not is_talk.all():
        aside = listing(calls.loc[~is_talk, "arm"].unique())
        reading.append(
            f"{counted((~is_talk).sum(), 'call')} of {aside} left out: they are no talk."
        )
    calls = calls[is_talk]
    numbers = pd.to_numeric(calls[options.round[0]], errors="coerce").to_numpy()
    is_shared = (calls["arm"] == SHARED).to_numpy()
    if is_shared.all():
        return calls, options

    # The rounds before the first message are tagged with one arm, and belong to all.
    first_message = numbers[~is_shared].min()
    is_before = numbers < first_message
    calls = calls.assign(arm=calls["arm"].mask(is_before, ""))
    if not options.sync_after and options.shown_for is None:
        options = _with_schedule(options, int(first_message), int(numbers.max()), calls)
    arms = set(calls["arm"])
    if options.treatment is None and options.control is None and "self" in arms:
        for treatment in ("sync", "peers"):
            if treatment in arms:
                options = replace(options, treatment=treatment, control="self")
    return calls, options


def _with_schedule(options: Options, first: int, last: int, calls: pd.DataFrame) -> Options:
    """Each of the source's schedules shows its first message in a round of its own."""
    for schedule in SCHEDULES.values():
        if min(schedule) == first and not (calls["options"] != "").any():
            built = sorted({after for shown, after in schedule.items() if shown <= last})
            longest = max(shown - after for shown, after in schedule.items())
            return replace(options, sync_after=tuple(map(str, built)), shown_for=longest)
    return options


def _with_shared_rounds(calls: pd.DataFrame, options: Options, reading: list[str]) -> pd.DataFrame:
    """A call with no arm, in a round that no arm of its entry has, is every such arm's."""
    titles = list(options.condition)
    is_armless = (calls[titles] == "").any(axis=1).to_numpy()
    if not is_armless.any():
        return calls
    if is_armless.all():
        raise BsyncError(f"No call has a value for {listing(titles)}. Give --condition entry.")
    in_arms, armless = calls[~is_armless], calls[is_armless]
    steps = ["entry", *options.round]
    is_taken = armless.set_index(steps).index.isin(in_arms.set_index(steps).index)
    parts, counts = [in_arms], 0
    for entry, common in armless[~is_taken].groupby("entry"):
        arms = in_arms.loc[in_arms["entry"] == entry, titles].drop_duplicates().to_dict("records")
        parts += [common.assign(**arm) for arm in arms]
        counts += len(common) if arms else 0
    if counts:
        reading.append(f"{counted(counts, 'call')} of rounds that the arms share counted in each.")
    if counts < len(armless):
        reading.append(f"{counted(len(armless) - counts, 'call')} with no arm left out.")
    every = pd.concat(parts)
    every.attrs = calls.attrs
    return every


def _check_one_answer_each(calls: pd.DataFrame, options: Options, tags: list[str]) -> None:
    keys = list(dict.fromkeys([*options.condition, *options.rep, *options.round, *options.agent]))
    is_repeated = calls.duplicated(keys).to_numpy()
    if not is_repeated.any():
        return
    first = calls[keys].iloc[is_repeated.argmax()]
    is_twin = (calls[keys] == first).all(axis=1).to_numpy()
    twins = calls[is_twin]
    differing = [title for title in ("entry", *tags, "model") if twins[title].nunique() > 1]
    if differing:
        remedy = (
            f"They differ in {listing(differing)}: choose with --where, as in --where "
            f"{differing[0]}={twins[differing[0]].iloc[0]}, or add that to --condition or --rep."
        )
    else:
        remedy = (
            "If one of them is no answer, give its request no round, or a tag that --where can "
            "choose by. If items recur in the plan, give each a tag and name it with --rep."
        )
    whose = ", ".join(f"{title} {value}" for title, value in first.items())
    raise BsyncError(f"{len(twins):,} calls answer for {whose} ({at(calls, is_twin)}). {remedy}")


def _without_guests(calls: pd.DataFrame, options: Options, reading: list[str]) -> pd.DataFrame:
    """An agent that is never asked in the first round, such as a judge, has lost no reply."""
    rounds = pd.to_numeric(calls[options.round[0]], errors="coerce")
    if len(options.agent) > 1 or len(options.round) > 1 or rounds.isna().any():
        return calls
    agents = calls[options.agent[0]]
    is_member = agents.isin(agents[(rounds == rounds.min()).to_numpy()]).to_numpy()
    if not is_member.all():
        guests = listing(agents[~is_member].unique())
        reading.append(f"Left out, since no group asks them in its first round: {guests}.")
    return calls[is_member]


def _parts(options: Options) -> str:
    parts = {
        "arms": options.condition,
        "groups": options.rep,
        "rounds": options.round,
        "agents": options.agent,
        "the truth": [options.truth] if options.truth else [],
    }
    named = [f"{part} from {listing(titles)}" for part, titles in parts.items() if titles]
    return f"It takes {'; '.join(named)}."
