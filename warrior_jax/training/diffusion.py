"""Teach the denoiser the oracle's plans: by noise prediction, then through the whole chain."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from warrior_jax.config.learning import StageSettings
from warrior_jax.dpcc.denoiser import cosine_schedule, step_encodings
from warrior_jax.dpcc.planner import Outlook, Planner
from warrior_jax.layers.initialisation import quick_init
from warrior_jax.training.course import Course, Params, in_batches
from warrior_jax.training.data import TrainingData
from warrior_jax.training.demonstrations import Demonstrations

ExampleLoss = Callable[[Params, TrainingData, Demonstrations, jax.Array], jax.Array]
"""(all the policy's params, the data, one demonstration, a key) -> its loss."""


class Lessons(NamedTuple):
    """What a stage that imitates the oracle reads."""

    frozen: Params
    data: TrainingData
    training: Demonstrations
    validation: Demonstrations


def imitate(
    course: Course,
    name: str,
    settings: StageSettings,
    example_loss: ExampleLoss,
    lessons: Lessons,
    part: str,
) -> Lessons:
    """Train `lessons.frozen[part]` on the mean of a loss over demonstrations."""

    def on(weights: Any, lessons: Lessons) -> Callable[[Demonstrations, jax.Array], jax.Array]:
        params = {**lessons.frozen, part: weights}
        return lambda example, key: example_loss(params, lessons.data, example, key)

    def loss(weights: Any, _: None, lessons: Lessons, key: jax.Array) -> tuple[jax.Array, None]:
        keys = jax.random.split(key, settings.batch + 1)
        batch = lessons.training.draw(keys[0], settings.batch)
        return jax.vmap(on(weights, lessons))(batch, keys[1:]).mean(), None

    def validate(weights: Any, _: None, lessons: Lessons) -> jax.Array:
        examples = lessons.validation
        keys = jax.random.split(jax.random.key(0), len(examples.index))
        return in_batches(on(weights, lessons), examples, keys, size=settings.batch).mean()

    trained = course.fit(name, settings, loss, lessons.frozen[part], lessons, validate=validate)
    return lessons._replace(frozen={**lessons.frozen, part: trained.params})


def blank_outlook(planner: Any, params: Params, data: TrainingData) -> Outlook:
    """Zeros in the shape of an observation, to initialise a network with."""
    shapes = jax.eval_shape(lambda: planner.observe(params, data.window(data.training.first)))
    return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)


def noise_prediction_loss(planner: Planner) -> ExampleLoss:
    """The squared error of the predicted noise, weighted by 1 / alpha-bar so that every step
    counts; in terms of the network's output v, that is its plain squared error."""
    steps = planner.config.policy.denoising_steps
    schedule, encodings = cosine_schedule(steps), step_encodings(steps)

    def loss(params: Params, data: TrainingData, example: Demonstrations, key: jax.Array) -> Any:
        step_key, noise_key = jax.random.split(key)
        step = jax.random.randint(step_key, (), 0, steps)
        signal, spread = jnp.asarray(schedule.signal)[step], jnp.asarray(schedule.noise)[step]
        clean = 2 * example.plan - 1
        noise = jax.random.normal(noise_key, clean.shape)
        predicted: Any = planner.denoiser.apply(
            {"params": params["denoiser"]},
            signal * clean + spread * noise,
            jnp.asarray(encodings)[step],
            planner.forecaster(params, data.window(example.index)),
            example.features,
        )
        return jnp.square(predicted - (signal * noise - spread * clean)).mean()

    return loss


def chain_loss(planner: Planner) -> ExampleLoss:
    """The discounted squared distance to the oracle's plan of the nearest of the M sampled ones.

    Only the nearest learns, so the plans stay diverse.
    """
    config = planner.config

    def loss(params: Params, data: TrainingData, example: Demonstrations, key: jax.Array) -> Any:
        window = data.window(example.index)
        sampled = planner.sample(
            params,
            planner.observe(params, window),
            data.situation(example.account, window),
            planner.noise(key),
            mode=config.training.mode,
        )
        weights = config.policy.discount ** jnp.arange(len(example.plan))
        distances = jnp.square(sampled.plans - example.plan).mean(axis=-1) @ weights / weights.sum()
        nearest = jnp.argmin(jnp.where(sampled.alive, distances, jnp.inf))
        return jnp.where(sampled.alive.any(), distances[nearest], 0)

    return loss


def train_denoiser(course: Course, lessons: Lessons) -> Params:
    """The lessons' frozen params, with `denoiser`."""
    planner, stages = Planner(course.config), course.config.training
    example = lessons.training.rows(jnp.int32(0))
    start = quick_init(
        planner.denoiser,
        course.key("denoiser weights"),
        example.plan,
        step_encodings(1)[0],
        blank_outlook(planner, lessons.frozen, lessons.data).forecast,
        example.features,
    )
    lessons = lessons._replace(frozen={**lessons.frozen, "denoiser": start["params"]})
    for name, settings, loss in (
        ("denoiser", stages.denoiser, noise_prediction_loss(planner)),
        ("chain", stages.chain, chain_loss(planner)),
    ):
        lessons = imitate(course, name, settings, loss, lessons, "denoiser")
    return lessons.frozen
