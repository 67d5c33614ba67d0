"""From findings to the page. The wording is in the templates."""

import math
from typing import Any

import jinja2
import numpy as np

from warrior_jax.broker.instrument import money_digits
from warrior_jax.evaluation.findings import Findings
from warrior_jax.evaluation.report import account_charts, policy_charts
from warrior_jax.evaluation.report.drawing import house_style
from warrior_jax.market.dates import DAY

_IDLE_LAYER = 1e-4
"""A layer whose |dW|/|W| over a stage is within this of weight decay's own has not learned."""

_MISSING = "n/a"


def _number(value: float | None, spec: str = ",.2f") -> str:
    if value is None or not math.isfinite(value):
        return _MISSING
    return format(value, spec).replace("-", "\N{MINUS SIGN}")


def _timeframe(seconds: int) -> str:
    """As MetaTrader names it; empty for a single bar."""
    for letter, unit in (("D", DAY), ("H", 3600), ("M", 60), ("S", 1)):
        if seconds and seconds % unit == 0:
            return f"{letter}{seconds // unit}"
    return ""


def _trade_figures(findings: Findings) -> dict[str, Any]:
    trades = findings.ledger.trades
    if trades.empty:
        return {}
    net = account_charts.net_profits(trades)
    gains, losses = net[net > 0], net[net < 0]
    return {
        "won": len(gains) / len(net),
        "mean_gain": gains.mean() if len(gains) else None,
        "mean_loss": losses.mean() if len(losses) else None,
        "worst": net.min(),
        "profit_factor": gains.sum() / -losses.sum() if len(losses) else None,
        "exits": dict(
            zip(*np.unique(trades["reason"].to_numpy(str), return_counts=True), strict=True)
        ),
    }


def _stage(history: dict[str, Any]) -> dict[str, Any]:
    changes, least = history["layer_change"], _IDLE_LAYER + history.get("decay_change", 0)
    return {
        "name": history["stage"],
        "steps": history["steps"],
        "skipped": history["skipped"],
        "stopped_early": history["stopped_early"],
        "kept_untrained": history["best_round"] == 0,
        "chart": policy_charts.loss_chart(history),
        "layers": changes,
        "idle": [name for name, change in changes.items() if change is None or change < least],
    }


def _example(findings: Findings) -> dict[str, Any] | None:
    example, bars = findings.example, findings.venue.bars
    if example is None:
        return None
    return {
        "time": bars.iso_time(example.bar),
        "scenarios": len(example.closes),
        "repaired": example.repaired,
        "valid": example.valid,
        "resized": not np.array_equal(example.lots_before, example.lots_after),
        "fan": policy_charts.fan_chart(example, bars),
        "plan": policy_charts.plan_chart(example),
    }


def _environment(digits: int) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "money": lambda amount: _number(amount, f",.{digits}f"),
        "percent": lambda share: _number(share, ".1%"),
        "count": lambda count: f"{count:,}",
        "words": lambda name: name.replace("_", " "),
        "time": lambda iso: iso[:16].replace("T", " ") + iso[16:].removeprefix(":00"),
        "log_width": lambda change: np.clip(20 * (5 + np.log10(max(change or 0, 1e-9))), 1, 100),
    }
    return environment


def render_report(findings: Findings) -> str:
    """The page, which needs no other file; the same findings give the same bytes."""
    config, metrics, ledger = findings.venue.config, findings.metrics, findings.ledger
    is_replay = findings.record.decision is None
    subject = "orders" if is_replay else "policy"
    has_overview = len(findings.record) > 1 and not ledger.trades.empty
    with house_style():
        drawn = {
            "equity": account_charts.equity_chart(findings, subject),
            "positions": account_charts.position_chart(findings) if has_overview else None,
            "close_up": account_charts.trades_chart(findings),
            "example": _example(findings),
            "stages": [_stage(history) for history in findings.histories if history],
        }
    template = _environment(money_digits(config)).get_template("report.html")
    return template.render(
        **drawn,
        config=config,
        metrics=metrics,
        test=metrics["test"],
        is_replay=is_replay,
        subject=subject,
        timeframe=_timeframe(findings.venue.tape.timeframe),
        first=ledger.equity["time"].iloc[0],
        last=ledger.equity["time"].iloc[-1],
        trades=_trade_figures(findings),
        breaches=ledger.breaches,
    )
