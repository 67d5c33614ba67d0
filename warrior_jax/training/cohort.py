"""Runs several recipes side by side, so that their stages can be batched.

A recipe is ordinary code that calls `Course.fit`. Each gets a thread, which pauses in that call
until the others have come as far. Only one thread runs at a time, in a fixed order, so the recipes
need not be thread-safe and the batches are always the same.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax

from warrior_jax.training import course
from warrior_jax.training.batched import Job, group_jobs, train_batch
from warrior_jax.training.journal import DivergedError, Journal, StateStore, Trained
from warrior_jax.training.loop import Progress
from warrior_jax.training.step import Stage

Result = TypeVar("Result")


class _Abandoned(BaseException):
    """Unwinds a paused recipe after another has failed."""


class _Member:
    """A recipe that is paused at `job`, or has ended with `result`."""

    def __init__(self, recipe: Callable[[], Any]) -> None:
        self.job: Job | None = None
        self.result: Any = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._work, args=(recipe,), daemon=True).start()

    def resume(self, outcome: Any = None) -> None:
        """Hand over the last job's outcome, and wait for the next job or the end."""
        self._inbox.put(outcome)
        self.job, self.result = self._outbox.get()
        if isinstance(self.result, BaseException) and not isinstance(self.result, DivergedError):
            raise self.result

    def abandon(self) -> None:
        self._inbox.put(_Abandoned())

    def _work(self, recipe: Callable[[], Any]) -> None:
        course.trainer.set(self._train)
        try:
            self._wait()
            self._outbox.put((None, recipe()))
        except BaseException as error:
            self._outbox.put((None, error))

    def _wait(self) -> Any:
        outcome = self._inbox.get()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def _train(
        self,
        stage: Stage,
        params: Any,
        data: Any,
        key: jax.Array,
        *,
        extra: Any,
        store: StateStore | None,
        progress: Progress,
    ) -> Trained:
        journal = Journal(stage, params, key, extra, store)
        if journal.finished:
            return journal.result()
        self._outbox.put((Job(journal, data), None))
        return self._wait()


def run_together(
    recipes: Sequence[Callable[[], Result]], progress: Progress
) -> list[Result | DivergedError]:
    """Each recipe's result, or the error of one that diverged. Any other error is raised."""
    members = [_Member(recipe) for recipe in recipes]
    try:
        for member in members:
            member.resume()
        while waiting := [(member, member.job) for member in members if member.job is not None]:
            for group in group_jobs([job for _, job in waiting]):
                outcomes = train_batch([waiting[number][1] for number in group], progress)
                for number, outcome in zip(group, outcomes, strict=True):
                    waiting[number][0].resume(outcome)
    finally:
        for member in members:
            member.abandon()
    return [member.result for member in members]
