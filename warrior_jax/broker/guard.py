"""The closed-form check that every policy's first action passes.

Whatever the coming bar does, every limit holds as long as bid and ask open within the gap buffer
of their last close. docs/broker.md states the promise and its edges.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from warrior_jax.broker import money
from warrior_jax.broker.limits import allowance, loss_floors
from warrior_jax.broker.situation import Situation
from warrior_jax.broker.types import OFF

_SAFETY = 1 - 1e-4  # covers float32 against the ledger's float64
_ROUNDING_UNITS = 5  # cents that rounding can take from one bar's deals


class Intent(struct.PyTreeNode):
    """A position in whole steps, with stops in whole ticks from the last closing quote."""

    steps: jax.Array
    sl: jax.Array  # 0 for none
    tp: jax.Array


class Caps(NamedTuple):
    """The largest position, in steps, that each rule allows."""

    max_lots: jax.Array
    risk_per_trade: jax.Array
    max_daily_loss: jax.Array
    max_drawdown: jax.Array
    max_total_loss: jax.Array
    equity_floor: jax.Array
    max_margin_use: jax.Array
    min_free_margin: jax.Array
    margin: jax.Array
    freeze_level: jax.Array
    entries_blocked: jax.Array
    lot_max: jax.Array


class Guarded(struct.PyTreeNode):
    """The guard's answer."""

    intent: Intent
    binding: jax.Array  # index into Caps of the tightest rule
    cut: jax.Array  # bool: the position is smaller than was asked


class _Exposure(NamedTuple):
    """The most that one step can cost, in the account's currency."""

    tick: jax.Array
    deal: jax.Array  # slippage and commission of one side
    swap: jax.Array  # between two bars
    margin: jax.Array


def _exposure(situation: Situation, side: jax.Array, reach: jax.Array) -> _Exposure:
    """Bounds that hold while the price stays within `reach` ticks of the last close."""
    account, terms = situation.account, situation.rules.terms
    entry = account.basis / jnp.where(account.steps != 0, account.steps, 1)
    dearest = jnp.maximum(entry, situation.spread + situation.buffer + terms.slippage)
    rate = situation.rate * (1 + terms.rate_drift)
    tick = money.step_value(-reach, rate, terms)
    if terms.inverse:
        # The profit made so far is converted at the new price too.
        tick *= (terms.price_origin + dearest) / jnp.maximum(terms.price_origin - reach, 1)
    nightly = jnp.minimum(
        money.nightly_swap(side, reach, rate, terms), money.nightly_swap(side, -reach, rate, terms)
    )
    return _Exposure(
        tick=tick,
        deal=terms.slippage * tick + terms.commission,
        swap=jnp.maximum(-nightly, 0) * situation.rules.limits.night_buffer,
        margin=money.margin(jnp.ones_like(dearest), dearest, rate, terms),
    )


def _later_opens(situation: Situation) -> jax.Array:
    """A frozen position cannot be cut at the next decision, so it must last a bar longer."""
    return jnp.where(situation.rules.terms.freeze_level > 0, 2.0, 1.0)


def _fixed_costs(situation: Situation) -> jax.Array:
    """What a bar can cost whatever the new size: deal fees, rounding, a cross rate's move."""
    account, terms = situation.account, situation.rules.terms
    deals = 3 + jnp.floor(jnp.abs(account.steps) / terms.max_steps)
    # Swap in points multiplies a rounded amount, and so its rounding error.
    swap_rounding = jnp.abs(terms.swap_points).max() * situation.rules.limits.night_buffer
    floating = jnp.abs(account.balance + account.swap)
    return (
        deals * terms.deal_fee
        + (_ROUNDING_UNITS + swap_rounding) / terms.money_scale
        + floating * terms.rate_drift
    )


def loss_budgets(situation: Situation) -> jax.Array:
    """[4] what may still be lost: today, from the peak, in total and above the equity floor."""
    account = situation.account
    # Any bar may turn out to be a day's first, since the one before midnight can be missing.
    day_start = jnp.where(situation.day_ends, 0, jnp.maximum(account.day_start, 0))
    return -jnp.stack(loss_floors(account.replace(day_start=day_start), situation.rules))


def _loss_caps(
    situation: Situation, spent: jax.Array, loss: jax.Array, margin: jax.Array
) -> list[jax.Array]:
    """Steps that fit the loss and margin limits, if `spent` goes first and each loses `loss`."""
    limits, terms = situation.rules.limits, situation.rules.terms
    equity = terms.money_origin * _SAFETY - spent
    return [
        *((loss_budgets(situation) * _SAFETY - spent) / loss),
        jnp.where(
            limits.max_margin_use < OFF, equity / (loss + margin / limits.max_margin_use), OFF
        ),
        (equity - limits.min_free_margin) / (loss + margin),
        equity / (loss + margin * jnp.maximum(terms.stop_out_level, 1)),
    ]


def size_caps(situation: Situation, side: jax.Array, sl: jax.Array, tp: jax.Array) -> Caps:
    """The largest position on `side` with these stop distances, rule by rule.

    The old position is counted as closed after the worst jump and the new one as opened after
    it, because a gapped stop can make it so. The new one must then survive a close just short
    of its stop and a second jump.
    """
    account, rules = situation.account, situation.rules
    terms, limits = rules.terms, rules.limits
    later_opens = _later_opens(situation)
    to_stop = situation.spread + situation.buffer + sl
    reach = to_stop + later_opens * situation.next_buffer
    old = _exposure(situation, jnp.sign(account.steps), reach)
    new = _exposure(situation, side, reach)
    fixed = _fixed_costs(situation)
    spent = fixed + jnp.abs(account.steps) * (situation.buffer * old.tick + old.deal + old.swap)
    loss = reach * new.tick + 2 * new.deal + later_opens * new.swap

    risk_budget = allowance(limits.risk_per_trade, account.equity, rules) * _SAFETY
    risk_fees = 2 * terms.deal_fee + _ROUNDING_UNITS / terms.money_scale
    # While frozen near its take-profit, a position lifts the floors and may then fall to its stop.
    moving_share = jnp.minimum(limits.max_daily_loss, limits.max_drawdown)
    frozen_budget = allowance(moving_share, -spent, rules) * _SAFETY - fixed
    frozen_loss = loss + (tp + terms.freeze_level) * new.tick
    kept = jnp.maximum(side * account.steps, 0)
    may_add = ~situation.blocked & jnp.where(side > 0, terms.can_buy, terms.can_sell)
    caps = (
        limits.max_steps,
        (risk_budget - risk_fees) / (to_stop * new.tick + 2 * new.deal),
        *_loss_caps(situation, spent, loss, new.margin),
        jnp.where(terms.freeze_level > 0, frozen_budget / frozen_loss, OFF),
        jnp.where(may_add, OFF, kept),
        terms.max_steps,
    )
    return Caps(*caps)


def _old_position_fits(situation: Situation) -> jax.Array:
    """Whether the limits would hold if the order were refused and the old stops stayed."""
    account = situation.account
    side = jnp.sign(account.steps)
    to_stop = side * (money.closing_quote(account.steps, 0, situation.spread) - account.sl)
    later_opens = _later_opens(situation)
    reach = jnp.maximum(to_stop + later_opens * situation.next_buffer, situation.buffer)
    old = _exposure(situation, side, reach + situation.spread)
    loss = reach * old.tick + old.deal + (1 + later_opens) * old.swap
    caps = jnp.stack(_loss_caps(situation, _fixed_costs(situation), loss, old.margin))
    largest = jnp.minimum(caps.min(), situation.rules.limits.max_steps)
    return (account.steps == 0) | (jnp.abs(account.steps) <= largest)


def _dealable(size: jax.Array, kept: jax.Array, min_steps: jax.Array) -> jax.Array:
    """The largest size up to `size` that one legal deal reaches from `kept` steps."""
    too_small = (size != kept) & (jnp.abs(size - kept) < min_steps)
    size = jnp.where(too_small, jnp.where(size > kept, kept, kept - min_steps), size)
    return jnp.where(size < min_steps, 0, size)


def guard(intent: Intent, situation: Situation) -> Guarded:
    """Give the position a stop within the allowed ranges, and cut it to what the budgets bear."""
    account, rules = situation.account, situation.rules
    terms, limits = rules.terms, rules.limits
    side, wanted = jnp.sign(intent.steps), jnp.abs(intent.steps)

    # Stops beyond the buffer cannot be refused as too near, so the old position is sure to go.
    nearest = terms.stops_level + jnp.where(_old_position_fits(situation), 0, situation.buffer)
    unit = 1.0 if rules.ranges.absolute else situation.volatility
    sl = jnp.where(intent.sl > 0, intent.sl, jnp.round(rules.ranges.sl[1] * unit))
    sl = jnp.clip(sl, jnp.maximum(limits.min_sl, nearest), limits.max_sl)
    tp = jnp.where(intent.tp > 0, intent.tp, OFF)
    tp = jnp.clip(tp, jnp.maximum(limits.min_tp, nearest), limits.max_tp)
    placeable = (sl >= nearest) & (tp >= nearest) & (sl < terms.price_origin)
    # A short's take-profit at or under a price of zero can never be reached, nor written down.
    unreachable = (side < 0) & (tp >= terms.price_origin) & (limits.max_tp >= OFF)
    tp = jnp.where((tp < OFF) & ~unreachable, tp, 0)

    caps = jnp.stack(size_caps(situation, side, sl, tp))
    size = jnp.clip(jnp.floor(caps.min()), 0, jnp.where(placeable, wanted, 0))
    size = _dealable(size, jnp.maximum(side * account.steps, 0), terms.min_steps)
    safe = Intent(side * size, jnp.where(size > 0, sl, 0), jnp.where(size > 0, tp, 0))
    return Guarded(
        intent=jax.tree.map(lambda on, off: jnp.where(limits.guard, on, off), safe, intent),
        binding=jnp.argmin(caps).astype(jnp.int32),
        cut=limits.guard & (size < wanted),
    )
