"""Progress on stderr, and a short summary on stdout."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

_LOG_EVERY = 10.0  # seconds between two lines of progress, where there is no terminal


def _logged() -> Callable[[str, int, int], None]:
    """Plain lines, for a log file."""
    began: dict[str, tuple[float, int]] = {}  # a resumed stage does not begin at zero
    last_line = 0.0

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last_line
        now = time.monotonic()
        if stage not in began:
            began[stage], last_line = (now, done), now
        elapsed, advanced = now - began[stage][0], done - began[stage][1]
        if done >= total:
            print(f"{stage}: done", file=sys.stderr, flush=True)
            del began[stage]
        elif advanced > 0 and now - last_line >= _LOG_EVERY:
            last_line, left = now, elapsed * (total - done) / advanced
            print(f"{stage}: {done}/{total}, ETA {left:.0f} s", file=sys.stderr, flush=True)

    return report


@contextlib.contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _logged()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        "ETA",
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console, redirect_stdout=False) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total)

        yield report


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _row(name: str, figures: dict[str, Any]) -> str:
    sharpe = "n/a" if figures["sharpe"] is None else f"{figures['sharpe']:.2f}"
    breaches = f"{figures['breaches']} ({figures['breaches_by_gap']} by gap)"
    return (
        f"{name.replace('_', ' '):<16}{figures['net_profit']:>13,.2f}{figures['costs']:>11,.2f}"
        f"{sharpe:>8}{figures['max_drawdown']:>10.1%}{figures['trades']:>8}  {breaches}"
    )


def _gate_text(enabled: bool, t_statistic: float | None, threshold: float, **_: Any) -> str:
    if not enabled:
        return "The edge gate is off, so the policy trades whatever it did on the validation bars."
    if t_statistic is None:
        return "The policy made no trade on the validation bars."
    return f"Validation t-statistic {t_statistic:.2f}; the edge gate opens above {threshold:g}."


def print_summary(metrics: dict[str, Any], folder: Path) -> None:
    print_warnings(metrics["warnings"])
    verdict = "In-sample" if metrics["in_sample"] else metrics["verdict"].replace("_", " ")
    print(f"{verdict.capitalize()}. {metrics['reason']}")
    if "gate" in metrics:
        print(_gate_text(**metrics["gate"]))
    span = f"{metrics['test']['bars']:,} bars"
    titles = f"{'profit':>13}{'costs':>11}{'Sharpe':>8}{'drawdown':>10}{'trades':>8}  breaches"
    print(f"\n{span:<16}{titles}")
    print(_row("result", metrics["test"]))
    extras = {name: metrics[name] for name in ("ungated", "doubled_costs") if name in metrics}
    for name, figures in (extras | metrics["baselines"]).items():
        print(_row(name, figures))
    print(
        f"\nFinal balance {metrics['test']['final_balance']:,.2f}. Report: {folder / 'report.html'}"
    )
