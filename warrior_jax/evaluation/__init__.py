"""Backtests, their ledgers and figures, and the verdict."""

from warrior_jax.evaluation.ledger import Ledger, make_ledger
from warrior_jax.evaluation.metrics import measure
from warrior_jax.evaluation.simulation import Leg, backtest

__all__ = ["Ledger", "Leg", "backtest", "make_ledger", "measure"]
