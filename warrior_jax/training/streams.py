"""Simulated accounts that walk through the training or validation bars, one bar a step."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from warrior_jax.broker.actions import action_scale, to_order
from warrior_jax.broker.guard import guard
from warrior_jax.broker.policy import Policy
from warrior_jax.broker.situation import flat_account
from warrior_jax.broker.step import broker_step
from warrior_jax.broker.types import Account
from warrior_jax.fusion import quick_jit
from warrior_jax.market.tape import bars_at
from warrior_jax.training.course import Params
from warrior_jax.training.data import TrainingData

_MEAN_LIFE = 100  # bars; starting afresh keeps the accounts spread over time and state
_VALIDATION_STREAMS, _LONGEST_VALIDATION = 32, 256


class Stream(NamedTuple):
    """One account about to meet bar `index`."""

    index: jax.Array  # type: ignore[assignment]
    account: Account
    memory: Any  # the policy's


def new_stream(data: TrainingData, memory: Any, key: jax.Array) -> Stream:
    bar_key, account_key = jax.random.split(key)
    index = data.training.draw(bar_key, 1)[0]
    return Stream(index, data.random_account(account_key, data.window(index)), memory)


@functools.partial(quick_jit, static_argnames="count")
def first_streams(data: TrainingData, memory: Any, key: jax.Array, count: int) -> Stream:
    return jax.vmap(lambda key: new_stream(data, memory, key))(jax.random.split(key, count))


def trade(data: TrainingData, stream: Stream, action: jax.Array) -> tuple[Stream, jax.Array]:
    """Send an action through the guard and the broker; the reward is in money units."""
    window = data.window(stream.index)
    situation = data.situation(stream.account, window)
    intent = guard(action_scale(situation).decode(action), situation).intent
    order = to_order(intent, window.close.astype(jnp.float32), window.spread)
    account, _ = broker_step(stream.account, order, bars_at(data.tape, stream.index), data.rules)
    reward = (account.equity - stream.account.equity) / data.unit(situation)
    return stream._replace(index=stream.index + 1, account=account), reward


def renewed(data: TrainingData, stream: Stream, memory: Any, key: jax.Array) -> Stream:
    """The stream, or a new one with a fresh `memory`: by chance, or at the training bars' end."""
    chance_key, stream_key = jax.random.split(key)
    ended = stream.index >= data.training.first + data.training.count
    ended |= jax.random.uniform(chance_key) < 1 / _MEAN_LIFE
    fresh = new_stream(data, memory, stream_key)
    return jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, stream)


def validation_length(data: TrainingData) -> int:
    """Bars that each validation stream trades."""
    return max(min(int(data.validation.count) // _VALIDATION_STREAMS, _LONGEST_VALIDATION), 1)


def validation_sharpe(policy: Policy, params: Params, data: TrainingData, length: int) -> jax.Array:
    """Mean over deviation of a bar's reward, on fresh accounts side by side."""

    def advance(stream: Stream, _: None) -> tuple[Stream, jax.Array]:
        window = data.window(stream.index)
        key = jax.random.fold_in(jax.random.key(0), stream.index)
        situation = data.situation(stream.account, window)
        observation = policy.observe(params, window)
        action, memory, _details = policy.act(params, stream.memory, observation, situation, key)
        return trade(data, stream._replace(memory=memory), action)

    def run(number: jax.Array) -> jax.Array:
        start = data.validation.first + number * (data.validation.count // _VALIDATION_STREAMS)
        stream = Stream(start, flat_account(data.deposit), policy.initial_state(params))
        return jax.lax.scan(advance, stream, length=length)[1]

    rewards = jax.vmap(run)(jnp.arange(_VALIDATION_STREAMS))
    return rewards.mean() / (rewards.std() + 1e-6)
