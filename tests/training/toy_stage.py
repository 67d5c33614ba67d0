"""A small stage that uses every kind of state. As a script, it is killed inside its third save."""

import os
import signal
import sys

import jax
import jax.numpy as jnp
import numpy as np

from warrior_jax.checkpoint import Store, lock, manifest
from warrior_jax.training.loop import train
from warrior_jax.training.step import Stage

X = np.random.default_rng(0).normal(size=(64, 3)).astype("f")
DATA = {"x": X, "y": X @ np.array([1, -2, 0.5], "f") + 0.25}
PARAMS = {
    "line": {"kernel": np.zeros(3, "f"), "bias": np.zeros((), "f")},
    "unused": {"kernel": np.ones(2, "f")},
}


def error(params, x, y):
    return jnp.mean(jnp.square(x @ params["line"]["kernel"] + params["line"]["bias"] - y))


def loss(params, extra, data, key):
    rows = jax.random.randint(key, (8,), 0, 64)
    pull = jnp.square(params["line"]["bias"] - extra["target"]["line"]["bias"])
    return error(params, data["x"][rows], data["y"][rows]) / extra["scale"] + pull, data["y"][rows]


def after_update(extra, params, targets, step):
    target = jax.tree.map(lambda old, new: 0.5 * old + 0.5 * new, extra["target"], params)
    return {"target": target, "scale": 0.9 * extra["scale"] + 0.1 * jnp.var(targets)}


def validate(params, extra, data):
    return error(params, data["x"], data["y"])


STAGE = Stage("toy", loss, 20, 0.1, rounds=2, validate=validate, after_update=after_update)


def run(stage=STAGE, seed=7, **options):
    extra = {"target": PARAMS, "scale": 1.0}
    return train(stage, PARAMS, DATA, jax.random.key(seed), extra=extra, **options)


def die_inside_the_third_save():
    write, saves = manifest.write, []

    def write_or_die(*args):
        saves.append(args)
        if len(saves) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        write(*args)

    manifest.write = write_or_die


if __name__ == "__main__":
    die_inside_the_third_save()
    with lock(sys.argv[1]):
        run(store=Store(sys.argv[1], {}), save_seconds=0)
