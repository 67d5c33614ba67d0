import json
import os
import subprocess
import sys

import jax.numpy as jnp
import pytest

from warrior_jax.cli import main
from warrior_jax.cli.process import cache_folder, out_of_memory

BARS = "time,open,high,low,close\n2024-01-02 10:00,1.1,1.1005,1.0985,1.1002\n"


def warrior(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["warrior", *map(str, arguments)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code, *capsys.readouterr()


def test_a_config_error_exits_2_without_loading_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "warrior_jax", "run", "standard", "sed=1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.endswith("unknown key sed. Did you mean seed?\n")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"typer", "jax", "pandas", "numpy"} == {"typer"}


def test_the_version_is_the_packages(monkeypatch, capsys):
    monkeypatch.setattr("importlib.metadata.version", {"warrior-jax": "9.9"}.get)
    assert warrior(monkeypatch, capsys, "--version")[:2] == (0, "warrior-jax 9.9\n")


def test_data_replay_and_reconcile_on_a_single_bar(tmp_path, monkeypatch, capsys):
    bars, orders, out = tmp_path / "bars.csv", tmp_path / "orders.csv", tmp_path / "out"
    bars.write_text(BARS)
    orders.write_text("time,lots,sl,tp\n2024-01-02T10:00:00,1,1.099,\n")
    shown = json.loads(warrior(monkeypatch, capsys, "data", bars, "--json")[1])
    assert (shown["bars"], shown["last"]["time"]) == (1, "2024-01-02T10:00:00")

    arguments = (
        "replay",
        orders,
        "--data",
        bars,
        "--out",
        out,
        "instrument.commission_per_lot=3.5",
    )
    code, printed, _ = warrior(monkeypatch, capsys, *arguments)
    assert (code, "Final balance 9,883.00" in printed) == (0, True)  # 110 at the stop, 7 in fees
    found = json.loads(warrior(monkeypatch, capsys, "reconcile", out / "trades.csv", "--json")[1])
    assert (found["checked"], found["matched"], found["skipped"]) == (1, 1, 0)

    code, _, complaint = warrior(monkeypatch, capsys, "data", tmp_path / "absent.csv")
    assert (code, "absent.csv" in complaint) == (2, True)


def test_out_of_memory_names_the_size_and_the_setting():
    with pytest.raises(Exception, match="(?i)memory|exhausted") as failed:
        jnp.zeros((2**24, 2**24)).block_until_ready()
    message = out_of_memory(failed.value)
    assert "allocating an array" not in message
    assert "training.STAGE.batch" in message
    assert out_of_memory(ValueError("something else")) is None


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_cache_is_used_only_while_it_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder().stat().st_mode & 0o777 == 0o700
    (tmp_path / "warrior-jax").chmod(0o777)
    assert cache_folder() is None
