"""The one training loop: rounds of compiled steps, early stopping, and exact resumption."""

from collections.abc import Callable
from typing import Any

import jax

from warrior_jax.training.compiled import CompiledStage
from warrior_jax.training.journal import Journal, StateStore, Trained
from warrior_jax.training.step import Stage

Progress = Callable[[str, int, int], None]
"""(stage name, steps done, steps in all). The last call has done == total."""


def train(
    stage: Stage,
    params: Any,
    data: Any,
    key: jax.Array,
    *,
    extra: Any = None,
    store: StateStore | None = None,
    progress: Progress | None = None,
    save_seconds: float = 15.0,
) -> Trained:
    """Trains `params` on `data`, a pytree of arrays.

    With a store, the whole state is saved under the stage's name every `save_seconds` and at the
    end. The same call then resumes, and ends with the weights of an uninterrupted run.
    """
    journal = Journal(stage, params, key, extra, store)
    return train_alone(journal, data, progress or (lambda *_: None), save_seconds)


def train_alone(journal: Journal, data: Any, progress: Progress, save_seconds: float) -> Trained:
    """Takes the steps that the journal still lacks."""
    stage = journal.stage
    if not journal.finished:
        timing = journal.history["timing"]
        compiled = CompiledStage(stage, journal.run.state, jax.device_put(data), timing)
    while not journal.finished:
        # First called after compiling, which would spoil an estimate of the time left.
        progress(stage.name, journal.step, stage.steps)
        if journal.step < journal.round_end:
            run = journal.run
            journal.record_steps(*compiled.advance(run.state, run.tally, journal.round_end))
        if journal.step == journal.round_end:
            journal.close_round(compiled.validate(journal.run.state))
        journal.save_if_due(save_seconds)
    progress(stage.name, stage.steps, stage.steps)
    return journal.result()
