"""A stage that copies the oracle, for any part of a policy and any loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from warrior_jax.config.learning import StageSettings
from warrior_jax.training.course import Course, Params
from warrior_jax.training.data import TrainingData
from warrior_jax.training.demonstrations import Demonstrations
from warrior_jax.training.rows import draw, in_batches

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
        batch = draw(lessons.training, keys[0], settings.batch)
        return jax.vmap(on(weights, lessons))(batch, keys[1:]).mean(), None

    def validate(weights: Any, _: None, lessons: Lessons) -> jax.Array:
        examples = lessons.validation
        keys = jax.random.split(jax.random.key(0), len(examples.index))
        return in_batches(on(weights, lessons), examples, keys, size=settings.batch).mean()

    trained = course.fit(name, settings, loss, lessons.frozen[part], lessons, validate=validate)
    return lessons._replace(frozen={**lessons.frozen, part: trained.params})
