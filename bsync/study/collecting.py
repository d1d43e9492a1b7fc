"""Collects a plan into a study's logs, if that is allowed. It never falls back to simulation."""

import glob
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from bsync.calls.backends.function import FunctionModel
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector, Entry
from bsync.calls.journal import headers
from bsync.calls.results import recording_of
from bsync.errors import BsyncError, notice
from bsync.experiment.design import Run
from bsync.study.root import PACKAGE, find_root, read_study, writable_root

RESULTS = Path("bsync-results")
RUNS = Path("data/runs")
NOT_READY = "It cannot run yet. {}"


def measured_folders(root: Path) -> list[Path]:
    """Where `measure` has written in a study: by default, or with --out as far as its report."""
    by_default = glob.glob(f"**/{RESULTS}/*/", root_dir=root, recursive=True)
    reports = glob.glob("**/result.json", root_dir=root, recursive=True)
    return sorted({root / folder for folder in by_default} | {(root / r).parent for r in reports})


def folders_beside(folder: Path) -> list[Path]:
    """Where `measure` looks: all over its study or, with none, among its own default folders."""
    root = find_root()
    if Path.cwd().is_relative_to(root):
        return [root / RUNS, *measured_folders(root)]
    return sorted(RESULTS.glob("*")) if folder.parent == RESULTS else []


def open_collector(may_write: bool = True, **options: bool) -> Collector:
    """A collector on this study's logs. The `options` are those of `Collector`."""
    root = find_root()
    if not Path.cwd().is_relative_to(root):
        notice(f"There is no study.toml here or above, so the study in {root} is used.")
    may_write = may_write and not root.is_relative_to(PACKAGE)
    return Collector(
        root / RUNS,
        read_study(),
        {},
        lambda: measured_folders(root),
        may_write=may_write,
        **options,
    )


def entries_of(plan: Mapping[Any, Entry]) -> list[Entry]:
    """The entries of a plan, or an error that says what a plan is."""
    if not isinstance(plan, Mapping) or not all(isinstance(e, Entry) for e in plan.values()):
        raise BsyncError(
            "A plan is a dict, in which each value is an experiment's .run(…), or "
            "conversations(function, items)."
        )
    return list(plan.values())


def budget_for(max_new_calls: int, max_cost: float | None, cost_option: str = "max_cost") -> Budget:
    """A cap in money allows paid calls by itself. With both caps, the first to be met holds."""
    is_money_alone = max_cost is not None and not max_new_calls
    return Budget(
        None if is_money_alone else max_new_calls,
        max_cost,
        calls_option="max_new_calls",
        cost_option=cost_option,
        allows_free_calls=not is_money_alone,
    )


def fulfil(collector: Collector, entries: Sequence[Entry], budget: Budget) -> None:
    """Make the calls that the entries lack, or say what they would take if the budget has none."""
    if collector.lacking(entries):
        collector.check_replies()
        writable_root()
        if budget.max_calls == 0:
            raise BsyncError(_what_is_missing(collector, entries))
    collector.collect(entries, budget)
    for entry in entries:
        if isinstance(entry, Run) and entry.experiment.open_text:
            recording_of(collector, entry).embeddings()


def _why_missing(collector: Collector, entries: Sequence[Entry]) -> str:
    """The likeliest cause."""
    jobs = collector.lacking(entries)
    recorded: set[str] = set()
    for _, header in headers((find_root() / RUNS).glob("*.jsonl")):
        model = header["design"]["model"] if "design" in header else header["model"]
        recorded.update([model] if isinstance(model, str) else model)
    for model in dict.fromkeys(job.model for job in jobs if job.model not in recorded):
        function = collector.models.get(model)
        if isinstance(function, FunctionModel) and function.is_bare:
            return f"A function is called afresh, unless it is named: {function.spelt('v1')}."
        close = get_close_matches(model, recorded, n=1, cutoff=0.85)
        if close and not function:
            return f"Nothing is recorded for '{model}'. Did you mean '{close[0]}'?"
    if not all(job.ask.design for job in jobs):
        return "Some requests are new."
    done = min(job.dialogue.place for job in jobs)
    if done:
        count = "n_questions" if jobs[0].ask.question else "n_reps"
        return f"The first {done} are recorded, so {count} = {done} needs no calls."
    return "Nothing is recorded for these settings."


def _what_is_missing(collector: Collector, entries: Sequence[Entry]) -> str:
    quote = collector.quote(entries)
    by_model = ", ".join(f"{count:,} of {model}" for model, count in quote.by_model.items())
    in_money = ", or set max_cost to what you will spend" if quote.likely else ""
    return (
        f"{_why_missing(collector, entries)} {quote.calls:,} calls are missing from data/runs: "
        f"{by_model}. That means {quote}. To allow them, set max_new_calls = {quote.calls} in the "
        f"parameters cell, or on a command line add -p max_new_calls {quote.calls}{in_money}. A "
        "reply that must be asked for again counts too; if the run stops short, run it again to "
        "resume."
    )
