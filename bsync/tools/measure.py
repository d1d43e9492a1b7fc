"""`bsync measure`: one model or group, on the source's task or on a file of questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bsync.calls.backends import can_see, checked_model_name
from bsync.calls.backends.function import PREFIX, FunctionModel, Named
from bsync.calls.budget import Budget
from bsync.calls.collector import Collector
from bsync.calls.functions import name_is_taken, tell_of_earlier_calls
from bsync.calls.quotes import Quote
from bsync.calls.requests import is_free
from bsync.calls.results import recording_of
from bsync.errors import BsyncError, notice
from bsync.experiment.arms import FOUR_ARMS, PROBE_ARMS, QUESTION_ARMS
from bsync.experiment.design import (
    FROZEN_DEFAULTS,
    UNUSABLE_IN_A_RUN,
    Experiment,
    Run,
    slug,
)
from bsync.experiment.settings import ModelSettings, Study, explain
from bsync.study.collecting import NOT_READY, RESULTS, folders_beside
from bsync.study.designs import experiment as designed
from bsync.study.parameters import checked
from bsync.study.root import read_study
from bsync.tools.report import prepare_folder, write_report
from bsync.tools.result import Result
from bsync.tools.summary import summarise

USUAL_REPS = 10

Agent = str | Callable[..., Any]


@dataclass(repr=False)
class DryRun:
    """What a run would cost, and what it `needs` before it can start."""

    model: str
    quote: Quote
    needs: list[str]

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {"model": self.model, **self.quote.to_dict(), "needs": self.needs}

    def __repr__(self) -> str:
        return "\n".join((f"{self.model}: {self.quote}.", *map(NOT_READY.format, self.needs)))


def default_folder(*models: str) -> Path:
    """Where a run on those models goes, unless it is told."""
    return RESULTS / slug(" ".join(models))


def measure(
    model: Agent | Sequence[Agent],
    *,
    base_url: str | None = None,
    task: str | Path | None = None,
    questions: str | Path | None = None,
    reps: int | None = None,
    rounds: int | None = None,
    agents: int = 5,
    network: str = "complete",
    stubborn: int = 0,
    message: str | Path | None = None,
    seed: int = 0,
    probe_only: bool = False,
    logprobs: bool = False,
    concurrency: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    price_in: float | None = None,
    price_out: float | None = None,
    allow_unusable: float = UNUSABLE_IN_A_RUN,
    divergence: str = "jsd",
    dry_run: bool = False,
    out: str | Path | None = None,
) -> Result | DryRun:
    """Find out whether a model's agents follow their peers. Call it again to resume.

    The report goes to `out`, if given. The log goes there too, or else under bsync-results/.
    Simulated agents have no log, and a function reuses its own only if it is `bsync.named`.
    """
    max_calls, max_cost, divergence = checked(
        max_calls=max_calls, max_cost=max_cost, divergence=divergence
    ).values()
    if logprobs and not questions:
        raise BsyncError("--logprobs reads the probabilities of letters, so it needs --questions.")
    design = checked(FROZEN_DEFAULTS, agents=agents, seed=seed, network=network, stubborn=stubborn)
    names, functions = _named(model, concurrency)
    flags = {"base_url": base_url, "concurrency": concurrency, "logprobs": logprobs or None}
    study = _study_for(names, **flags, price_in=price_in, price_out=price_out)
    design["requests"] = {name: study.settings_for(name).request for name in names}
    experiment = designed(names, task, questions=questions, message=message, **design)
    if experiment.task.has_images and not can_see(names[0], study.settings_for(names[0])):
        raise BsyncError(f"The task has images, and {names[0]} cannot see. Choose a task of text.")
    run = replace(_run(experiment, reps, rounds, probe_only), allow_unusable=allow_unusable)

    # A function's folder goes by its label, so that naming it finds the calls of its bare runs.
    titles = [PREFIX + functions[name].label if name in functions else name for name in names]
    folder = Path(out) if out else default_folder(*titles)
    # A name such as "v1" may mean another function in another folder.
    others = tuple if functions else partial(folders_beside, folder)
    collector = Collector(folder, study, functions, others, may_write=not dry_run)
    for function in functions.values():
        tell_of_earlier_calls(function, folder)
    budget = Budget(max_calls, max_cost)
    if dry_run:
        return DryRun(
            experiment.title, collector.quote([run]), collector.unmet_needs([run], budget)
        )
    if out:
        prepare_folder(Path(out))
    if any(folder.glob(f"*_{experiment.key}.jsonl")):
        notice(f"Reusing the calls in {folder}.")
    collector.collect([run], budget)
    result = summarise(recording_of(collector, run), divergence)
    if out:
        write_report(result, Path(out))
    return result


def _named(
    models: Agent | Sequence[Agent], concurrency: int | None
) -> tuple[list[str], dict[str, FunctionModel]]:
    """Each model's name, and the functions among them, which no name can open."""
    agents: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    at_once = checked(concurrency=concurrency or 1)["concurrency"]
    seated: dict[str, Agent] = {}
    functions: dict[str, FunctionModel] = {}
    # Named ones first, since a bare one can take another name.
    for agent in sorted(agents, key=lambda agent: not isinstance(agent, Named)):
        if callable(agent) and agent not in seated.values():
            function, place = FunctionModel(agent, at_once), 1
            while function.plain_name in functions:
                if not function.is_bare:
                    raise name_is_taken(function)
                place += 1
                function.number(place)
            seated[function.plain_name], functions[function.plain_name] = agent, function

    def name_of(agent: Agent) -> str:
        if callable(agent):
            return next(name for name in seated if seated[name] == agent)
        return checked_model_name(str(agent))

    return list(map(name_of, agents)), functions


def _study_for(names: list[str], **flags: Any) -> Study:
    """Flags override one model's table. With several models, they fill in what a table lacks."""
    study, several, tables = read_study(), len(set(names)) > 1, {}
    for name in names:
        settings = study.settings_for(name)
        table = {key: getattr(settings, key) for key in settings.model_fields_set}
        given = {flag: value for flag, value in flags.items() if value is not None}
        if several and not name.startswith("compatible:"):
            given.pop("base_url", None)
        if is_free(name):  # It gives what probabilities it has unasked, and so keeps its log.
            given.pop("logprobs", None)
        try:
            tables[name] = ModelSettings(**(given | table if several else table | given))
        except ValidationError as error:
            raise BsyncError(explain(error)) from None
    return study.model_copy(update={"models": tables})


def _run(experiment: Experiment, reps: int | None, rounds: int | None, probe_only: bool) -> Run:
    reps = None if reps is None else checked(reps=reps)["reps"]
    if rounds is not None and not (isinstance(rounds, Integral) and rounds >= 2):
        raise BsyncError(f"Talk takes a whole number of rounds, 2 or more, not {rounds!r}.")
    if probe_only and (experiment.questions or experiment.network != "complete"):
        raise BsyncError(
            "--probe-only shows one agent random vectors, so it takes no questions or network."
        )
    if experiment.questions:
        if reps and reps > len(experiment.questions):
            notice(f"There are only {len(experiment.questions):,} questions. Each is asked once.")
        return experiment.run(QUESTION_ARMS, reps, rounds)
    arms = ["probe"] if probe_only else FOUR_ARMS + PROBE_ARMS
    return experiment.run(arms, reps or USUAL_REPS, rounds)
