"""The commands and their arguments."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from warrior_jax.cli.arguments import AsJson, BarFile, ConfigName, OutFolder, Overrides, RunFolder
from warrior_jax.cli.display import print_summary, print_warnings, progress_bars
from warrior_jax.cli.process import exit_on_interrupt, start_jax
from warrior_jax.cli.sweep import sweep

app = typer.Typer(
    help="Train trading policies that keep their risk limits, and test them honestly.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"warrior-jax {version('warrior-jax')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _default_folder(config: str, data: Path | None, overrides: list[str]) -> Path:
    """The same for the same command, so that it resumes, and another for another."""
    parts = [Path(config).stem, *([data.stem] if data else [])]
    if overrides:
        parts.append(hashlib.sha256(repr(sorted(overrides)).encode()).hexdigest()[:6])
    return Path("runs") / "-".join(parts)


def _check_overrides(run_folder: Path, overrides: list[str]) -> None:
    """Report a typo before JAX loads."""
    from warrior_jax.config import load_config

    if (run_folder / "config.yaml").is_file():
        load_config(run_folder / "config.yaml", overrides)


@app.command()
def run(
    config: ConfigName,
    overrides: Overrides = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Bars; by default, the sample.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder; by default, under runs/.")
    ] = None,
) -> None:
    """Train a policy, test it out of sample, and write a run folder."""
    from warrior_jax.config import load_config

    settings = load_config(config, overrides or [])
    folder = out or _default_folder(config, data, overrides or [])
    exit_on_interrupt(f"Run the same command again to resume from {folder}.")
    start_jax()
    from warrior_jax.experiment import commands

    with progress_bars() as progress:
        metrics = commands.run(settings, data=data, out=folder, progress=progress)
    print_summary(metrics, folder)


@app.command()
def backtest(
    run_folder: RunFolder,
    data: BarFile,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="The first bar to trade.")],
    out: OutFolder,
    overrides: Overrides = None,
) -> None:
    """Run a trained policy on other bars, limits, costs or mode."""
    _check_overrides(run_folder, overrides or [])
    exit_on_interrupt("Run the same command again to start over.")
    start_jax()
    from warrior_jax.experiment import commands

    with progress_bars() as progress:
        metrics = commands.backtest(
            run_folder,
            data=data,
            start=start,
            out=out,
            overrides=overrides or [],
            progress=progress,
        )
    print_summary(metrics, out)


@app.command()
def replay(
    orders: Annotated[Path, typer.Argument(help="A CSV file of time,lots,sl,tp.")],
    data: BarFile,
    out: OutFolder,
    overrides: Overrides = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="The instrument, account and limits.")
    ] = None,
) -> None:
    """Run a file of orders through the broker. Risk limits are recorded, not enforced."""
    from warrior_jax.config import load_config

    settings = load_config(config, overrides or [])
    start_jax()
    from warrior_jax.experiment import commands

    print_summary(commands.replay(orders, data=data, out=out, config=settings), out)


app.command()(sweep)


@app.command()
def decide(
    run_folder: RunFolder,
    data: BarFile,
    account: Annotated[
        Path, typer.Option(metavar="FILE", help="JSON: balance, lots, entry, sl, tp and more.")
    ],
    overrides: Overrides = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keeps the policy's memory and breaches.")
    ] = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Drop the bars unfinished at this time.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the order for the bar after the file's last, and why. Nothing is sent."""
    _check_overrides(run_folder, overrides or [])
    exit_on_interrupt("Run the same command again.")
    start_jax()
    from warrior_jax.experiment.live import Trader

    answer = Trader(run_folder, overrides or [], state=state).decide(data, account, now=now)
    print_warnings(answer["warnings"])
    print(json.dumps(answer) if as_json else _order_text(answer))


def _order_text(answer: dict[str, Any]) -> str:
    why = answer["why"]
    lines = {key: answer[key] for key in ("time", "lots", "sl", "tp", "status")}
    lines |= {"why": why["summary"], "tightest limit": why["limit"], "equity": why["equity"]}
    scores = {name: score for name, score in why["scores"].items() if score is not None}
    lines |= {name.replace("_", " "): f"{score:.4g}" for name, score in scores.items()}
    return "\n".join(f"{key:<15} {'none' if text is None else text}" for key, text in lines.items())


@app.command()
def export(
    run_folder: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    overrides: Overrides = None,
) -> None:
    """Write a Habi policy, features and guard included, as ONNX."""
    _check_overrides(run_folder, overrides or [])
    start_jax()
    from warrior_jax.experiment.export import export

    print_warnings(export(run_folder, out=out, overrides=overrides or [])["warnings"])
    print(out)


@app.command("data")
def show_data(
    file: Annotated[Path, typer.Argument(help="Bars, as CSV or Parquet.")],
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Show what is read from a file of bars."""
    from warrior_jax.config import load_config
    from warrior_jax.market import read_bars
    from warrior_jax.market.bars import describe

    options = load_config(None, overrides or []).data
    found = describe(read_bars(file, date_order=options.date_order, decimal=options.decimal))
    if as_json:
        print(json.dumps(found))
        return
    print(f"{found['bars']:,} bars of {found['timeframe_seconds'] / 60:g} minutes")
    for end in ("first", "last"):
        print(f"{end:<6}" + "  ".join(f"{name} {value}" for name, value in found[end].items()))
    print_warnings(found["warnings"])


@app.command()
def reconcile(
    trades: Annotated[Path, typer.Argument(help="A statement, in the format of trades.csv.")],
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a statement's profits, in account.currency."""
    from warrior_jax.broker.reconcile import reconcile
    from warrior_jax.config import load_config
    from warrior_jax.market.statements import read_trades

    config = load_config(None, overrides or [])
    statement = read_trades(trades, date_order=config.data.date_order, decimal=config.data.decimal)
    result = reconcile(statement, currency=config.account.currency)
    print_warnings(statement.warnings)
    if as_json:
        print(json.dumps(dataclasses.asdict(result)))
        return
    print(f"{result.matched} of {result.checked} profits match; {result.skipped} skipped.")
    if result.skipped:
        print(f"Skipped, for want of terms or rates: {', '.join(result.skipped_symbols)}")
    for wrong in result.mismatches[:20]:
        print(f"row {wrong.row}: {wrong.symbol} states {wrong.stated}, we get {wrong.recomputed}")
