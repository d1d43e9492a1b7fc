"""What makes a row invalid, and a log unusable. Every complaint says where to look."""

import numpy as np
import pandas as pd

from bsync.analysis.panel import GROUP, KEYS
from bsync.errors import BsyncError
from bsync.experiment.kinds import sums_to
from bsync.reading.logs.cells import cleaned, counted, listing, names, numbers
from bsync.reading.logs.columns import HOW_TO_NAME
from bsync.reading.logs.options import MAX_AGENTS, MAX_ROUNDS
from bsync.reading.logs.table import at

MOST_INVALID = 0.1
LEAST_SHARED = 0.8
CAUSES_SHOWN = 6
CHECK_GROUPS = "Check that --rep names the group and --agent its members"
TORN = (
    "more cells than the header, as when a decimal comma or a text with the separator is not in "
    "quotes"
)
FILL_DOWN = "If a key is written only on the first row of its block, fill it down."
LONG_LAYOUT = (
    "This is a long layout, with a row for each category. Pivot it to a column for each category, "
    "as pandas.pivot_table does."
)


def invalid_rows(
    table: pd.DataFrame, faults: dict[str, np.ndarray], answer_titles: list[str]
) -> tuple[np.ndarray, list[str]]:
    """A mask of the invalid rows and a warning that lists them, each under its first fault."""
    invalid, torn = np.zeros(len(table), bool), len(table.attrs["torn"])
    causes = [f"{table.attrs.get('damage', TORN)} ({at(table)})"] if torn else []
    for cause, rows in faults.items():
        new = rows & ~invalid
        if new.any():
            causes.append(f"{cause} ({at(table, new)})")
            invalid |= new
    count, total = invalid.sum() + torn, len(table) + torn
    found = "; ".join(causes[:CAUSES_SHOWN])
    if len(causes) > CAUSES_SHOWN:
        found += "; and more"
    if count <= MOST_INVALID * total:
        warning = f"{counted(count, 'invalid row')} counted as missing: {found}."
        return invalid, [warning] if count else []
    remedy = ""
    if found.startswith("no usable"):
        remedy = FILL_DOWN
    elif invalid.any():
        row = int(invalid.argmax())
        example = listing(f"{title}='{cleaned(table[title].iat[row])}'" for title in answer_titles)
        remedy = f"The answer on {at(table, [row])} is {example}. {HOW_TO_NAME}"
    raise BsyncError(
        f"In {table.attrs['name']}, {count:,} of {total:,} rows are invalid, more than a tenth: "
        f"{found}. {remedy}".strip()
    )


def describe(keys: pd.DataFrame, row: int, columns: list[str] = GROUP) -> str:
    """The keys of the row at that position in the table, in words."""
    return ", ".join(f"{name} {keys.at[row, name]}" for name in columns)


def within_limits(keys: pd.DataFrame) -> None:
    """Refuse a log with too many agents in a group, or too many rounds."""
    sizes = keys.groupby(GROUP, observed=True)["agent"].transform("nunique")
    if sizes.max() > MAX_AGENTS:
        raise BsyncError(
            f"The group of {describe(keys, sizes.idxmax())} has {int(sizes.max()):,} agents, above "
            f"the limit of {MAX_AGENTS:,}. {CHECK_GROUPS}."
        )
    rounds = keys["round"].nunique()
    if rounds > MAX_ROUNDS:
        raise BsyncError(
            f"There are {rounds:,} rounds, above the limit of {MAX_ROUNDS:,}. Check that --round "
            "counts within each group."
        )


def no_duplicates(
    keys: pd.DataFrame, table: pd.DataFrame, saved: pd.DataFrame, answers: list[str]
) -> None:
    """Refuse rows with the same keys. `saved` has every column, and one may tell them apart."""
    again = keys.duplicated(KEYS)
    if not again.any():
        return
    row = again.idxmax()
    twins = keys.index[(keys[KEYS] == keys.loc[row, KEYS]).all(axis=1)]
    stacked = not set(saved) <= set(table)
    pair = saved.loc[table.index[twins[:2]]] if stacked else table.iloc[twins[:2]]
    differing = [t for t in pair if t not in answers and pair[t].map(cleaned).nunique() > 1]
    remedy = "Remove all but one of each."
    if differing:
        remedy = (
            f"They differ in {listing(differing)}: add what tells them apart to --condition, "
            "--rep, --round or --agent, or choose rows with --where."
        )
    if len(answers) == 1:
        values = pd.Series(numbers(table[answers[0]]).values[keys.index], keys.index)
        totals = values.groupby([keys[key] for key in KEYS], observed=True).sum().to_numpy()
        if (sums_to(totals, 1) | sums_to(totals, 100)).mean() > 0.85:
            remedy = LONG_LAYOUT
    raise BsyncError(
        f"{table.attrs['name']} has duplicate keys in {counted(again.sum(), 'row')}: "
        f"{at(table, twins)} are all {describe(keys, row, KEYS)}. {remedy}"
    )


def one_per_group(
    keys: pd.DataFrame, name: str, table: pd.DataFrame, title: str, remedy: str
) -> None:
    """Refuse a group in which `keys[name]` differs. It holds codes, of which -1 is a blank."""
    known = keys[keys[name] >= 0]
    groups = known.index.to_series().groupby([known[c] for c in GROUP], observed=True)
    firsts = groups.transform("first")
    differs = known[name] != known[name].loc[firsts].to_numpy()
    if differs.any():
        row = differs.idxmax()
        raise BsyncError(
            f"{table.attrs['name']}, {at(table, [firsts[row], row])}: {title} differs within the "
            f"group of {describe(keys, row)}. {remedy}"
        )


def usable_groups(
    keys: pd.DataFrame, table: pd.DataFrame, min_rounds: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Without the groups of one, or those shorter than --min-rounds: they would cut the rest."""
    warnings = []
    alone = keys.groupby(GROUP, observed=True)["agent"].transform("nunique") < 2
    if alone.any() and not alone.all():
        count = counted(len(keys[alone].drop_duplicates(GROUP)), "group")
        warnings.append(f"{count} of one agent left out ({at(table, keys.index[alone])}).")
    keys = keys[~alone]
    _every_arm(keys, f"two agents. {CHECK_GROUPS}")

    keys = keys.assign(round=keys["round"].cat.remove_unused_categories())
    lengths = keys["round"].cat.codes.astype(int).groupby([keys[c] for c in GROUP], observed=True)
    short = lengths.transform("max") + 1 < (min_rounds or 2)
    if not short.any():
        return keys, warnings
    _every_arm(keys[~short], f"{min_rounds or 2} rounds. Check --round, or give --round-columns")
    count = counted(len(keys[short].drop_duplicates(GROUP)), "group")
    if not min_rounds:
        raise BsyncError(
            f"In {table.attrs['name']}, {count} ended after the first round, such as that of "
            f"{describe(keys, short.idxmax())} ({at(table, [short.idxmax()])}), so no later round "
            "is common to all. To leave those out, give --min-rounds 2."
        )
    warnings.append(
        f"{count} with fewer than {min_rounds} rounds left out. If groups stop when they agree, "
        "the rest are those that were slowest to agree, which biases every measure."
    )
    return keys[~short], warnings


def _every_arm(keys: pd.DataFrame, need: str) -> None:
    for arm, rows in keys["condition"].value_counts(sort=False).items():
        if not rows:
            raise BsyncError(f"No group in {arm} has {need}.")


def unmatched(seats: pd.DataFrame) -> list[str]:
    """What the two arms do not share, of their questions and their agents."""

    def differ(*parts: str) -> bool:
        named = [part for part in parts if part in seats]
        distinct = seats[["condition", *named]].drop_duplicates()
        shared = distinct.duplicated(named, keep=False)
        return shared.groupby(distinct["condition"], observed=True).mean().min() < LEAST_SHARED

    if differ("rep", "question", "truth"):
        # Groups of the same name are then not the same group, so need not have the same agents.
        if differ("agent", "model", "persona", "cluster"):
            return ["agents", "questions"]
        return ["questions"]
    if differ("agent", "model", "persona", "cluster", "rep"):
        return ["agents"]
    return []


def repeated_questions(keys: pd.DataFrame, table: pd.DataFrame, title: str) -> pd.Series | None:
    """Each row's question, if some groups of an arm share one and so are not independent.

    One question in every group is a repeated experiment. A group with none stands alone.
    """
    asked = pd.Series(names(table[title].iloc[keys.index]), keys.index).astype(object)
    asked = asked.groupby([keys[name] for name in GROUP], observed=True).transform("first")
    groups = keys[GROUP].assign(asked=asked).drop_duplicates(GROUP).dropna()
    if groups["asked"].nunique() < 2 or not groups.duplicated(["condition", "asked"]).any():
        return None
    return asked.fillna("group " + keys["rep"].astype(str)).astype("category")
