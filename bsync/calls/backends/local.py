"""A model on this machine or a Dask cluster: requests wait here until they form a batch."""

import threading
import time
from concurrent.futures import Future
from itertools import islice

from bsync.calls.backends.chats import under
from bsync.calls.backends.letter_chances import MassWatch
from bsync.calls.backends.model import Model, Reply
from bsync.calls.requests import Request
from bsync.errors import import_extra
from bsync.experiment.settings import ModelSettings

SAMPLES_PER_PROMPT = 6
PROMPTS_PER_BATCH = 40
CALLS_PER_BATCH = 120
NEW_CHARACTERS_PER_BATCH = 3000
QUESTIONS_PER_BATCH = 7
TEXTS_PER_BATCH = 24
LINGER_SECONDS = 0.03

Waiting = tuple[Request, "Future[Reply]"]

_one_batch_at_a_time = threading.Lock()
_open: set["LocalModel"] = set()


def answer_batch(name: str, dtype: str, groups: list[list[Request]], keep: set[str]) -> list[Reply]:
    """Answer groups of requests that share a prompt. A process loads the model once."""
    engine = import_extra("bsync.calls.backends.engine", "local", "A local: model")
    with _one_batch_at_a_time:
        return engine.load(name, keep, dtype).answer(groups)


def _question_and_news(request: Request) -> tuple[str, str]:
    """The question that a call opens, if it is no follow-up, and the text that is new in it."""
    last = request.turns[-1][1]
    if any(role == "assistant" for role, _ in request.turns):
        return "", last
    if request.shown.own is not None:
        return "", last.rpartition("\n\n")[2]  # A message is the last paragraph.
    return last, "".join(content for _, content in request.turns)


class LocalModel(Model):
    """The model `name`, from the Hugging Face hub or a folder."""

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self.name, self.settings = name, settings
        self.watch = MassWatch(f"local:{name}")
        self.cluster = None
        lanes = 1
        if settings.scheduler:
            cluster = import_extra("bsync.calls.backends.cluster", "cluster", "A scheduler")
            self.cluster = cluster.Cluster(settings.scheduler)
            lanes = self.cluster.workers
        # One batch runs while the next waits. A run that is stopping waits for all that it sent.
        self.capacity = 2 * CALLS_PER_BATCH * lanes
        self.flying: dict[Future[Reply], Request] = {}
        self.waiting: dict[object, list[Waiting]] = {}
        self.changed = threading.Condition()
        self.halted = False
        self.lanes = [threading.Thread(target=self._serve, daemon=True) for _ in range(lanes)]
        for lane in self.lanes:
            lane.start()
        _open.add(self)

    def submit(self, request: Request) -> "Future[Reply]":
        future: Future[Reply] = Future()
        sent = under(self.settings, request)
        prompt = sent.turns, sent.pictures, sent.reply_format
        with self.changed:
            self.waiting.setdefault(prompt, []).append((sent, future))
            if request.reply_format in ("letter", "text", "schema") and not self.cluster:
                self.flying[future] = request
                self._pace()
            self.changed.notify()
        return future

    def _pace(self) -> None:
        """Take one batch of questions at a time, so that follow-ups find theirs cached.

        With room for just one call more, the collector must take in all of a batch's replies,
        and so learn which follow-ups are ready, before it can send a later question.
        """
        choices = [r for r in self.flying.values() if r.reply_format == "letter"]
        prompts = {request.turns: _question_and_news(request) for request in choices}.values()
        is_hungry = (
            sum(len(new) for _, new in prompts) < NEW_CHARACTERS_PER_BATCH
            and len(prompts) < PROMPTS_PER_BATCH
            # However short, each question will fill its share of the cache with follow-ups.
            and len({question for question, _ in prompts if question}) < QUESTIONS_PER_BATCH
            and len(self.flying) - len(choices) < TEXTS_PER_BATCH
        )
        wanted = len(self.flying) + 1 if is_hungry else len(self.flying)
        self.capacity = min(wanted, CALLS_PER_BATCH)

    def _forget(self, futures: list["Future[Reply]"]) -> None:
        with self.changed:
            paced = [future for future in futures if future in self.flying]
            for future in paced:
                del self.flying[future]
            if paced:
                self._pace()

    def halt(self) -> None:
        with self.changed:
            self.halted = True
            for calls in self.waiting.values():
                for _, future in calls:
                    future.cancel()
            self.waiting.clear()
            self.changed.notify_all()

    def close(self) -> None:
        self.halt()
        _open.discard(self)
        if self.cluster:
            self.cluster.close()
        else:
            # Leaving the interpreter while torch computes aborts the process.
            self.lanes[0].join()

    def _take_batch(self) -> list[list[Waiting]]:
        batch: list[list[Waiting]] = []
        for prompt, calls in list(islice(self.waiting.items(), PROMPTS_PER_BATCH)):
            while calls and sum(map(len, batch)) < CALLS_PER_BATCH:
                batch.append(calls[:SAMPLES_PER_PROMPT])
                del calls[:SAMPLES_PER_PROMPT]
            if not calls:
                del self.waiting[prompt]
        return batch

    def _serve(self) -> None:
        while not self.halted:
            with self.changed:
                self.changed.wait_for(lambda: self.waiting or self.halted)
            time.sleep(LINGER_SECONDS)  # Let the calls that the last batch unblocked arrive.
            with self.changed:
                batch = self._take_batch()
            if batch:
                self._answer(batch)

    def _answer(self, batch: list[list[Waiting]]) -> None:
        groups, futures = [], []
        for calls in batch:
            groups.append([request for request, _ in calls])
            futures += [future for _, future in calls]
        work = self.name, self.settings.dtype, groups, {model.name for model in _open.copy()}
        try:
            if self.cluster:
                replies = self.cluster.call(answer_batch, *work)
            else:
                replies = answer_batch(*work)
        except BaseException as error:  # The collector raises it in the user's thread.
            self._forget(futures)
            for future in futures:
                future.set_exception(error)
        else:
            self._forget(futures)
            for future, reply in zip(futures, replies, strict=True):
                self.watch.see(reply)
                future.set_result(reply)
