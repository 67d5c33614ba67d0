"""Which stages each kind of policy goes through."""

import pkgutil
from typing import Any

import jax
import jax.numpy as jnp

from warrior_jax import registry
from warrior_jax.broker.actions import ACCOUNT_FEATURES
from warrior_jax.broker.policy import Policy
from warrior_jax.config.loader import updated
from warrior_jax.config.schema import Config
from warrior_jax.dpcc.planner import Actor, Planner
from warrior_jax.layers.initialisation import quick_init
from warrior_jax.training.course import Course, Params
from warrior_jax.training.critics import train_critics
from warrior_jax.training.data import TrainingData
from warrior_jax.training.demonstrations import Demonstrations, oracle_sets
from warrior_jax.training.diffusion import train_denoiser
from warrior_jax.training.forecasting import blank_outlook, train_forecaster
from warrior_jax.training.imitation import Lessons, imitate
from warrior_jax.training.online import train_online


def make_policy(config: Config) -> Policy:
    """The policy that `policy.kind` names."""
    policy_class, _ = registry.POLICIES.get(config.policy.kind, registry.ANY_AGENT)
    return pkgutil.resolve_name(policy_class)(config)


def refine(course: Course, policy: Policy, params: Params, part: str) -> Params:
    """The critics' two stages, if the config asks for either; `params` hold a forecaster."""
    stages = course.config.training
    if stages.critics.steps == 0 and stages.online.steps == 0:
        return params
    return train_online(course, policy, train_critics(course, params), part)


def train_planner(course: Course) -> Params:
    lessons = Lessons(train_forecaster(course), course.data, *oracle_sets(course))
    params = {**train_denoiser(course, lessons), "may_abstain": jnp.asarray(False)}
    # The host's noise is for decisions; it would only slow the training down.
    changes = {"policy.mode": course.config.training.mode, "policy.noise": "threefry"}
    return refine(course, Planner(updated(course.config, changes)), params, "denoiser")


def train_actor(course: Course) -> Params:
    actor, params = Actor(course.config), train_forecaster(course)
    inputs = blank_outlook(actor, params, course.data).forecast, jnp.zeros(ACCOUNT_FEATURES)
    params["actor"] = quick_init(actor.network, course.key("actor weights"), *inputs)["params"]

    def error(params: Params, data: TrainingData, example: Demonstrations, key: jax.Array) -> Any:
        forecast = actor.forecaster(params, data.window(example.index))
        action: Any = actor.network.apply({"params": params["actor"]}, forecast, example.features)
        return jnp.square(action - example.plan[0]).mean()

    lessons = Lessons(params, course.data, *oracle_sets(course))
    lessons = imitate(course, "cloning", course.config.training.cloning, error, lessons, "actor")
    return refine(course, actor, lessons.frozen, "actor")


def train_policy(course: Course) -> Params:
    """Run every stage of the configured policy."""
    _, trainer = registry.POLICIES.get(course.config.policy.kind, registry.ANY_AGENT)
    return pkgutil.resolve_name(trainer)(course)
