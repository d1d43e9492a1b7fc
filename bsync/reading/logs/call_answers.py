"""Which calls in a table of `calls_of` are answers, and what each one answered."""

import ast
from dataclasses import replace
from functools import cache
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np
import pandas as pd

from bsync.errors import BsyncError
from bsync.reading.logs import cells
from bsync.reading.logs.cells import counted, folded, listing
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import at, find

ASKED = "messages"
OUTCOMES = ("", "0", "1", "true", "false", "yes", "no")
MOST_AS_A_LABEL = 10
"""Whole numbers up to this could be options or ratings as well as quantities."""


class _WithoutNumPy(ast.NodeTransformer):
    """NumPy writes the number 3 as np.int64(3)."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func).startswith("np.") and len(node.args) == 1:
            return self.visit(node.args[0])
        return node


def literal(cell: str) -> Any:
    """The list, dict or number that Python prints as that text, or else the text itself."""
    try:
        tree = ast.parse(cell.strip(), mode="eval")
        return ast.literal_eval(_WithoutNumPy().visit(tree) if "np." in cell else tree)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return cell


def with_answers(
    calls: pd.DataFrame, options: Options, reading: list[str]
) -> tuple[pd.DataFrame, Options]:
    """The calls that are answers, blank where they were not valid, and the options to read them."""
    source = _source(calls, options)
    is_answer = _is_answer(calls, source, options)
    if not is_answer.any():
        raise BsyncError(f"No call has a {source}. Name the column of answers with --answer.")
    reading.append(f"The answer is each call's {source}.")
    if not is_answer.all():
        others = counted((~is_answer).sum(), "call")
        reading.append(f"{others} that gave no {source}, such as a reason, left out.")
    calls = calls[is_answer].copy()
    calls[source] = calls[source].where(calls["status"] == "valid", "")
    if options.truth:
        options = replace(options, truth=find(calls, options.truth, "--truth"))
    elif (calls["truth"] != "").any():
        options = replace(options, truth="truth")
    if options.weight_column:
        weights = find(calls, options.weight_column, "--weight-column")
        options = replace(options, weight_column=weights)

    if source == "vote":
        calls, options = _in_one_lettering(calls, options, reading), replace(options, answer="vote")
    elif source == "value":
        calls, options = _with_values(calls, options, reading)
    else:
        _check_one_order(calls, options)
        options = replace(options, answer=source)
    return calls.assign(**{ASKED: _questions(calls, options)}), options


def _source(calls: pd.DataFrame, options: Options) -> str:
    """The column that the answers come from."""
    if options.categories or folded(options.answer).startswith("value."):
        return "value"
    if options.answer:
        return find(calls, options.answer, "--answer")
    if options.extract:
        return "text"
    if options.treatment:  # Another entry of the plan may ask for something else.
        arms = cells.joined([cells.names(calls[title]) for title in options.condition])
        is_treated = np.asarray(arms.map(folded, na_action="ignore") == folded(options.treatment))
        calls = calls[is_treated] if is_treated.any() else calls
    if (calls["options"] != "").any():
        return "vote"
    if (calls["value"] != "").any():
        return "value"
    return "text"


def _is_answer(calls: pd.DataFrame, source: str, options: Options) -> np.ndarray:
    """Which calls were asked for the answer, whether or not they gave it."""
    if source == "vote":
        return (calls["options"] != "").to_numpy()
    if source != "value":
        return np.ones(len(calls), bool)

    # A failed call does not show what it was asked for, but the calls around it do.
    keys = list(dict.fromkeys([*options.condition, *options.rep, *options.round, *options.agent]))
    calls = calls.reset_index(drop=True)
    has_value, is_valid = calls["value"] != "", calls["status"] == "valid"

    def any_beside(chosen: pd.Series, titles: list[str] | tuple[str, ...]) -> pd.Series:
        return chosen.groupby([calls[title] for title in titles]).transform("any")

    is_lost = ~is_valid & (calls["options"] == "") & ~any_beside(has_value, keys)
    for titles in (options.round, options.agent):
        only_talks = any_beside(is_valid, titles) & ~any_beside(has_value, titles)
        is_lost &= ~only_talks
    is_lost &= ~calls.assign(is_lost=is_lost).duplicated([*keys, "is_lost"])
    return (has_value | is_lost).to_numpy()


def _check_one_order(calls: pd.DataFrame, options: Options) -> None:
    """A letter that is read from a text cannot be compared with one from another order."""
    voting = calls[calls["options"] != ""]
    orders = voting.groupby([*options.condition, *options.rep])["options"].nunique()
    if (orders > 1).any():
        raise BsyncError(
            "Agents saw the options in different orders, so the letters in their texts cannot be "
            "compared. Drop --answer and --extract, and their votes are compared by the option."
        )


def _in_turn(calls: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The calls by position, first round and first agent first, whatever the order of the rows."""
    titles = [*options.round, *options.agent, *options.condition]
    order = np.lexsort([cells.names(calls[title]).codes for title in reversed(titles)])
    return calls.reset_index(drop=True).iloc[order]


def _offered(calls: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """The options that each text in the column stands for."""
    offered = {}
    for cell in calls["options"].unique():
        texts = literal(cell)
        if not isinstance(texts, tuple | list) or len(texts) > len(LETTERS):
            raise BsyncError(
                f"The options on {at(calls, (calls['options'] == cell).to_numpy())} are not as "
                "calls_of wrote them. Save the table again, with to_csv."
            )
        offered[cell] = tuple(map(str, texts))
    return offered


def _in_one_lettering(calls: pd.DataFrame, options: Options, reading: list[str]) -> pd.DataFrame:
    """Votes and truths by the letters that a group's first agent saw, whatever others saw."""
    offered = _offered(calls)
    truths = _true_options(calls, options, offered)
    votes, said = calls["vote"].tolist(), calls["text"].tolist()
    letterings: dict[tuple[str, ...], dict[str, str]] = {}
    relettered = 0
    in_turn = _in_turn(calls, options)
    groups = in_turn[list(options.rep)].itertuples(index=False, name=None)
    for row, group, cell in zip(in_turn.index, groups, in_turn["options"], strict=True):
        letters = _lettered(letterings.setdefault(group, {}), offered[cell])
        if truths[row]:
            truths[row] = letters[truths[row]]
        if not votes[row]:
            continue
        chosen = dict(zip(LETTERS, offered[cell], strict=False)).get(votes[row])
        if chosen is None:
            raise BsyncError(f"The vote on {at(calls, [row])} is no letter of that row's options.")
        if letters[chosen] != votes[row]:
            said[row] += f" [Its {votes[row]} is {letters[chosen]} here.]"
            votes[row] = letters[chosen]
            relettered += 1
    if relettered:
        reading.append(
            f"Agents saw the options in different orders, so {counted(relettered, 'vote')} took "
            "the letter that the option had for the group's first agent."
        )
    calls = calls.assign(vote=votes, text=said)
    return calls.assign(**{options.truth: truths}) if options.truth else calls


def _lettered(letters: dict[str, str], offered: tuple[str, ...]) -> dict[str, str]:
    """A group's letter for each option, to which those that are new to it are added."""
    is_first = not letters
    for place, option in enumerate(offered):
        if option in letters:
            continue
        free = [letter for letter in LETTERS if letter not in letters.values()]
        if not free:
            raise BsyncError(
                f"One group was offered over {len(LETTERS)} different options. Check that --rep "
                "names one question."
            )
        letters[option] = LETTERS[place] if is_first else free[0]
    return letters


def _true_options(
    calls: pd.DataFrame, options: Options, offered: dict[str, tuple[str, ...]]
) -> list[str]:
    """Each row's right option, or "". The truths are all letters, or all the options' words."""
    if not options.truth:
        return [""] * len(calls)

    @cache
    def by_letter(truth: str, cell: str) -> str | None:
        known = dict(zip(LETTERS, offered[cell], strict=False))
        return known.get(truth.strip().upper()) if truth else ""

    @cache
    def by_words(truth: str, cell: str) -> str | None:
        if not truth or truth in offered[cell]:
            return truth
        alike = [option for option in offered[cell] if folded(option) == folded(truth)]
        return alike[0] if len(alike) == 1 else None

    given = calls[options.truth], calls["options"]
    as_letters, as_words = list(map(by_letter, *given)), list(map(by_words, *given))
    if None in as_letters and None in as_words:
        row = max(as_letters.index(None), as_words.index(None))
        raise BsyncError(
            f"The truth '{given[0].iloc[row]}' on {at(calls, [row])} is not of that row's options, "
            "or not written as the others are. Give every truth as its option's letter, or every "
            "one as its text, or name another column with --truth."
        )
    if None not in as_letters and None not in as_words and as_letters != as_words:
        raise BsyncError(
            f"The truths in {options.truth} could be the options' letters or their texts, which "
            "are letters too. Reword the options, or name another column with --truth."
        )
    truths = [truth or "" for truth in (as_words if None in as_letters else as_letters)]
    _check_one_truth(calls, truths, options)
    return truths


def _check_one_truth(calls: pd.DataFrame, truths: list[str], options: Options) -> None:
    groups = [calls[title].to_numpy() for title in (*options.condition, *options.rep)]
    kinds = pd.Series(truths).replace("", None).groupby(groups).transform("nunique")
    if (kinds > 1).any():
        raise BsyncError(
            f"The truth is not one option throughout the group of {at(calls, [kinds.argmax()])}. "
            "A letter means that row's own option: where orders differ, tag the truth by its text. "
            "If the group holds several questions, tell them apart with --rep."
        )


def _with_values(
    calls: pd.DataFrame, options: Options, reading: list[str]
) -> tuple[pd.DataFrame, Options]:
    """A value is a vector, a number, a label, or an object of which the user names a field."""
    values = {cell: literal(cell) for cell in calls["value"].unique() if cell}
    if values and all(_has_members(cell, value) for cell, value in values.items()):
        return _with_members(calls, values, options)
    if options.categories:
        return calls, options
    options = replace(options, answer=options.answer or "value")
    if options.scale or not values or not all(map(_is_number, values.values())):
        return calls, options

    numbers = np.array(list(values.values()), float)
    are_whole = (numbers == numbers.round()).all()
    if are_whole and abs(numbers).max() <= MOST_AS_A_LABEL:
        raise BsyncError(
            "The values are small whole numbers, which could be labels, such as options, or "
            "quantities. Say which with --scale label or --scale number."
        )
    if numbers.min() >= 0 and numbers.max() <= 1:
        reading.append("If the values are quantities and not probabilities, give --scale number.")
        return calls, replace(options, scale="fraction")
    could_be_percents = numbers.min() >= 0 and numbers.max() <= 100
    if (
        could_be_percents
        and options.truth
        and calls[options.truth].map(folded).isin(OUTCOMES).all()
    ):
        raise BsyncError(
            "The values could be percentages, since each truth is a yes or a no, or quantities. "
            "Say which with --scale percent or --scale number."
        )
    reading.append("To count equal numbers as one vote, give --scale label.")
    return calls, replace(options, scale="number")


def _has_members(cell: str, value: object) -> bool:
    """Python would also take the label 1, 2 for a tuple."""
    return isinstance(value, list | tuple | dict) and cell.startswith(("[", "(", "{"))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _with_members(
    calls: pd.DataFrame, values: dict[str, Any], options: Options
) -> tuple[pd.DataFrame, Options]:
    """A column for each member, as `value.1` or `value.choice`, and which of them to read."""
    members = {}
    for cell, value in values.items():
        members[cell] = cells.flat({"value": list(value) if isinstance(value, tuple) else value})
    fields = pd.DataFrame.from_dict(members, orient="index", dtype=object)
    are_lists = not any(isinstance(value, dict) for value in values.values())
    if are_lists and fields.isna().any(axis=None):
        raise BsyncError("The values are lists of different lengths. Choose calls with --where.")
    are_new_names = not set(options.categories) & {"value", *fields.columns, *calls.columns}
    if are_lists and are_new_names and len(options.categories) == len(fields.columns):
        fields.columns = list(options.categories)  # The table itself does not name them.
    columns = fields.reindex(calls["value"]).fillna("")
    calls = calls.drop(columns="value").assign(**{t: columns[t].to_numpy() for t in columns})

    if options.answer and folded(options.answer) != "value":
        return calls, replace(options, answer=find(calls, options.answer, "--answer"))
    if options.categories and options.categories != ("value",):
        titles = [find(calls, name, "--categories") for name in options.categories]
        return calls, replace(options, categories=tuple(titles))
    are_numbers = all(fields[title].dropna().map(literal).map(_is_number).all() for title in fields)
    if not are_numbers or len(fields.columns) < 2:
        raise BsyncError(
            f"Each value has the fields {listing(fields.columns)}. Name the answer with --answer, "
            "or the probabilities with --categories."
        )
    if are_lists and options.truth:
        raise BsyncError(
            "The calls do not name the categories, so the truth cannot be found among them. List "
            "them with --categories, in their order and as the truth spells them."
        )
    return calls, replace(options, answer=None, categories=tuple(fields.columns))


def _questions(calls: pd.DataFrame, options: Options) -> list[str]:
    """For a report to quote: the first words that a group's first agent was sent by the user."""
    if not options.truth:
        return [""] * len(calls)
    keys = list(dict.fromkeys([*options.condition, *options.rep]))
    openings = _in_turn(calls, options).drop_duplicates(keys).set_index(keys)["messages"]
    return openings.map(_first_prompt).reindex(calls.set_index(keys).index).tolist()


def _first_prompt(cell: str) -> str:
    match literal(cell):
        case [{"role": "user", "content": content}, *_]:
            return _words_in(content)
        case [_, {"role": "user", "content": content}, *_]:
            return _words_in(content)
    return ""


def _words_in(content: Any) -> str:
    if not isinstance(content, list):
        return str(content)
    return " ".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
