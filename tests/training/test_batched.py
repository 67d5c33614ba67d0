import dataclasses
import functools
import threading

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.training import toy_stage
from warrior_jax.checkpoint import Store
from warrior_jax.config.learning import StageSettings
from warrior_jax.errors import InputError
from warrior_jax.training import compiled
from warrior_jax.training.batched import Job, group_jobs, train_batch
from warrior_jax.training.cohort import run_together
from warrior_jax.training.course import Course, silent
from warrior_jax.training.journal import DivergedError, Journal
from warrior_jax.training.step import Stage

# Each step adds `speed` to w, which starts at 0, and 1 to extra.
WALK = Stage(
    "walk",
    lambda w, extra, data, key: (-w * data["speed"], None),
    20,
    1.0,
    optimizer="momentum",
    momentum=0.0,
    schedule="constant",
    after_update=lambda extra, *_: extra + 1,
    validate=lambda w, extra, data: abs(w - data["goal"]),
    patience=2,
    max_skips=3,
)


def walker(speed=1.0, goal=4.0, stage=WALK):
    return Job(Journal(stage, 0.0, jax.random.key(0), 0, None), {"speed": speed, "goal": goal})


def toy_job(seed, store=None):
    extra = {"target": toy_stage.PARAMS, "scale": 1.0}
    journal = Journal(toy_stage.STAGE, toy_stage.PARAMS, jax.random.key(seed), extra, store)
    return Job(journal, toy_stage.DATA)


def test_each_member_stops_and_fails_by_itself():
    jobs = [walker(), walker(goal=-1.0), walker(speed=np.nan), walker(2.0, 99.0), walker(1, np.nan)]
    near, behind, broken, far, unscored = train_batch(jobs, silent)
    # A round is 2 steps. w = 4 in round 2, and two worse rounds end it at step 8.
    assert (near.params, near.extra, near.history["steps"]) == (4, 4, 8)
    assert near.history["rounds"][2]["train_loss"] == -2.5  # at w = 2 and 3
    assert (behind.params, behind.history["best_round"], behind.history["steps"]) == (0, 0, 4)
    assert (far.params, far.extra, far.history["stopped_early"]) == (40, 20, False)
    assert "stopped at step 3 after 3 non-finite steps" in str(broken)
    assert "never finite" in str(unscored)


def test_only_equal_programs_are_grouped():
    def pulled(pull):
        table = np.zeros(5000, "f")  # large, in case the text leaves large constants out
        table[2500] = pull
        return dataclasses.replace(WALK, validate=lambda w, *_: jnp.sum(w * table))

    jobs = [
        walker(),
        walker(stage=pulled(1.0)),
        walker(stage=pulled(2.0)),
        walker(speed=3.0, stage=dataclasses.replace(WALK, patience=5)),  # data, and the host's rule
        walker(stage=pulled(1.0)),
        walker(stage=dataclasses.replace(WALK, learning_rate=0.5)),
        walker(stage=dataclasses.replace(WALK, name="stroll")),
        Job(walker().journal, {"speed": 1.0, "goal": 4.0, "unused": np.zeros(2)}),
        Job(walker().journal, {"speed": 1.0, "goal": 4.0, "unused": np.zeros(3)}),
    ]
    assert group_jobs(jobs) == [[0, 3], [1, 4], [2], [5], [6], [7], [8]]


def test_members_resume_from_different_steps_and_equal_lone_runs(tmp_path, monkeypatch):
    def interrupt(name, done, total):
        if done == 13:
            raise KeyboardInterrupt

    stores = [Store(tmp_path / str(seed), {}) for seed in range(3)]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(compiled, "_CALL_SECONDS", 0)
        train_batch([toy_job(0, stores[0]), toy_job(1)], interrupt, save_seconds=0)
    jobs = [toy_job(seed, store) for seed, store in enumerate(stores)]
    assert [job.journal.step for job in jobs] == [13, 0, 0]

    for seed, batched in enumerate(train_batch(jobs, silent)):
        alone = toy_stage.run(seed=seed)
        chex.assert_trees_all_close(batched[:2], alone[:2], atol=1e-5)
        chex.assert_trees_all_close(batched.history["rounds"], alone.history["rounds"], rtol=1e-5)
        chex.assert_trees_all_equal(toy_stage.run(seed=seed, store=stores[seed])[:2], batched[:2])


def recipe(goal, stages=2):
    """Fits a number to `goal`, then to twice what it found."""
    course = Course(None, None, 0)
    for name in ("first", "second")[:stages]:
        settings = StageSettings(steps=200, learning_rate=0.1)
        found = course.fit(name, settings, lambda w, _, to, key: ((w - to) ** 2, None), 0.0, goal)
        goal = 2 * float(found.params)
    return float(found.params)


def test_recipes_meet_at_each_stage():
    labels = []
    recipes = [functools.partial(recipe, *given) for given in [[1.0], [2.0, 1], [np.nan], [-1.0]]]
    results = run_together(recipes, lambda label, *_: labels.append(label.split(" on ")[0]))
    assert isinstance(results.pop(2), DivergedError)
    np.testing.assert_allclose(results, [2, 2, -2], atol=0.02)
    assert list(dict.fromkeys(labels)) == ["first (4 members", "second (2 members"]


def test_an_error_in_one_recipe_ends_the_others():
    threads = []

    def paused():
        threads.append(threading.current_thread())
        return recipe(1.0)

    def refuse():
        raise InputError("no")

    with pytest.raises(InputError, match="no"):
        run_together([paused, refuse, paused], silent)
    (thread,) = threads
    thread.join(30)
    assert not thread.is_alive()
