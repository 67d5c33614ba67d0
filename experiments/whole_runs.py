"""Wall time and peak memory of whole `warrior run` processes, from an empty compilation cache.

    python experiments/whole_runs.py cache      # the quickstart twice: cold, then with the cache
    python experiments/whole_runs.py scaling    # the quickstart on 50,000 and 500,000 bars
    python experiments/whole_runs.py masa habi  # any presets, on the sample bars

`compile_seconds` adds up JAX's own log of compiling or loading from the cache, without tracing.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from warrior_jax.market.synthetic import synthetic_market


def timed_run(work: Path, name: str, *arguments: str) -> None:
    """`work` holds the compilation cache too."""
    work.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "warrior_jax", "run", *arguments]
    environment = os.environ | {"XDG_CACHE_HOME": str(work), "JAX_LOG_COMPILES": "1"}
    log, started = work / f"{name}.log", time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--out", str(work / name)], env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(log.read_text()[-2000:])
    compiles = set(re.findall(r"Finished XLA compilation of (.*) in ([\d.]+) sec", log.read_text()))
    figures = {
        "run": name,
        "seconds": round(time.perf_counter() - started),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "compile_seconds": round(sum(float(seconds) for _, seconds in compiles), 1),
        "peak_mb": usage.ru_maxrss // 1024,
    }
    print(json.dumps(figures), flush=True)


def scaling(work: Path) -> None:
    for count in (50_000, 500_000):
        bars, path = synthetic_market(count, seed=0, autocorrelation=0.2).bars, work / "bars.csv"
        columns = ("time", "open", "high", "low", "close")
        pd.DataFrame({name: getattr(bars, name) for name in columns}).to_csv(path, index=False)
        timed_run(work / str(count), f"{count} bars", "quickstart", "--data", str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", help="cache, scaling, or a preset's name")
    for study in parser.parse_args().studies:
        with tempfile.TemporaryDirectory() as folder:
            if study == "cache":
                timed_run(Path(folder), "cold", "quickstart")
                timed_run(Path(folder), "cached", "quickstart")
            elif study == "scaling":
                scaling(Path(folder))
            else:
                timed_run(Path(folder), study, study)


if __name__ == "__main__":
    main()
