"""The default protocol, on arrays with leading batch axes. A test holds it to the real one."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bsync.analysis.measures import neighbor_means
from bsync.calls.backends.simulated import persona_prior
from bsync.errors import BsyncError
from bsync.experiment.arms import FOUR_ARMS, Arm, arm_named
from bsync.experiment.design import FROZEN_DEFAULTS, PROBES_PER_AGENT, Experiment, Slot
from bsync.experiment.draws import digest
from bsync.experiment.kinds import as_shown
from bsync.experiment.schedules import ROUNDS, SCHEDULES, Schedule
from bsync.experiment.tasks import Task
from bsync.reading.taskfiles import load_task
from calibration.agents import Line, Linear, dirichlet

GROUP_SIZE: int = FROZEN_DEFAULTS["agents"]
SCHEDULE = SCHEDULES[FROZEN_DEFAULTS["schedule"]]
BETA: tuple[float, float] = FROZEN_DEFAULTS["weight"]
ALL_ARMS = (*FOUR_ARMS, "probe")


class Simulated(NamedTuple):
    """The arrays that `measures` and `regress` take. An agent that lacks a round is left out."""

    x: dict[str, np.ndarray]
    w: np.ndarray
    probe: tuple[np.ndarray, ...]


def generator(*identity: object) -> Generator:
    """Random numbers whose seed follows from these names and values."""
    return np.random.default_rng(int.from_bytes(digest(*identity)))


@cache
def _task() -> Task:
    return load_task("stereotypes")


def calls_per_rep(arms: Iterable[str]) -> int:
    """The calls that one repetition of these arms makes, counting shared ones once."""
    run = Experiment("simulated:", _task()).run(arms, 1)
    slots: set[Slot] = set()
    for arm in run.arms:
        slots.update(run.slots(arm))
    return len(slots)


def priors(spread: float, reps: int, size: int, categories: int | None = None) -> np.ndarray:
    """[rep, agent, category], with the personas in rotation."""
    task = _task()
    count = categories or len(task.categories)
    each = np.array([persona_prior(persona.name, count, spread) for persona in task.personas])
    return each[np.add.outer(np.arange(reps), np.arange(size)) % len(each)]


def weights(shape: tuple[int, ...], schedule: Schedule, rng: Generator) -> np.ndarray:
    """One w per message for agents [..., rep, agent], in the rounds that show that message."""
    drawn = {source: rng.beta(*BETA, shape) for source in dict.fromkeys(schedule.values())}
    w = np.full((*shape[:-1], ROUNDS, shape[-1]), np.nan)
    for round, source in schedule.items():
        w[..., round - 1, :] = drawn[source]
    return w


def _repeated(values: np.ndarray, times: int, axis: int) -> np.ndarray:
    return np.expand_dims(values, axis).repeat(times, axis)


def silent(agents: Linear, prior: np.ndarray, rng: Generator) -> np.ndarray:
    """The replies of nosync."""
    return agents.reply(_repeated(prior, ROUNDS, -3), None, None, rng)


def _message(
    arm: Arm, x: np.ndarray, w: np.ndarray, rng: Generator
) -> tuple[np.ndarray, Line, np.ndarray]:
    """The lines built from one round's replies, and who has no message and so sits out."""
    pooled = neighbor_means(x) if arm.needs_group else x
    out = np.isnan(pooled[..., :1])

    def shown(vectors: np.ndarray) -> np.ndarray:
        return as_shown(np.where(out, 1 / x.shape[-1], vectors))

    own = shown(w * x + (1 - w) * pooled if arm.own == "blend" else x)
    if arm.hears == "random":
        return own, shown(dirichlet(np.ones(x.shape), rng)), out
    return own, shown(pooled) if arm.hears == "group" else None, out


def converse(
    agents: Linear, arm: str, prior: np.ndarray, nosync: np.ndarray, w: np.ndarray, rng: Generator
) -> np.ndarray:
    """An arm's replies, NaN where missing. Rounds before the first message are nosync's."""
    declared = arm_named(arm)
    if not declared.is_dialogue:
        raise BsyncError(f"The '{arm}' arm is no dialogue, and cannot be simulated as one.")
    if declared.own is None:
        return nosync
    x, messages = nosync.copy(), {}
    for round, source in SCHEDULE.items():
        if source not in messages:
            messages[source] = _message(
                declared, x[..., source - 1, :, :], w[..., round - 1, :, None], rng
            )
        own, neighbor, out = messages[source]
        x[..., round - 1, :, :] = np.where(out, np.nan, agents.reply(prior, own, neighbor, rng))
    return x


def complete_agents(x: np.ndarray) -> np.ndarray:
    """The replies, with NaN throughout for an agent that lacks any round."""
    return np.where(np.isnan(x[..., :1]).any(axis=-3, keepdims=True), np.nan, x)


def probe(agents: Linear, prior: np.ndarray, rng: Generator) -> tuple[np.ndarray, ...]:
    """Own, neighbor and reply."""
    prior = _repeated(prior, PROBES_PER_AGENT, -2)
    own, neighbor = as_shown(dirichlet(np.ones((2, *prior.shape)), rng))
    return own, neighbor, agents.reply(prior, own, neighbor, rng)


def simulate(
    agents: Linear,
    shape: int | tuple[int, ...],
    rng: Generator,
    size: int = GROUP_SIZE,
    arms: Iterable[str] = ALL_ARMS,
) -> Simulated:
    """`shape` is the number of repetitions, or [..., rep] for many experiments at once."""
    *batch, reps = np.atleast_1d(shape)
    prior = priors(agents.spread, reps, size)
    prior = np.broadcast_to(prior, (*batch, *prior.shape))
    w, arms, x = weights(prior.shape[:-1], SCHEDULE, rng), list(arms), {}
    dialogue = [arm for arm in arms if arm != "probe"]
    if dialogue:
        nosync = silent(agents, prior, rng)
        for arm in dialogue:
            x[arm] = complete_agents(converse(agents, arm, prior, nosync, w, rng))
    return Simulated(x, w, probe(agents, prior, rng) if "probe" in arms else ())
