"""Clocks that wait for the device."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    result = jax.block_until_ready(function())
    return result, time.perf_counter() - started


def in_a_row(function: Callable[[], Any], count: int) -> Callable[[], None]:
    """`count` calls, each finished before the next begins."""

    def calls() -> None:
        for _ in range(count):
            jax.block_until_ready(function())

    return calls


def medians(*functions: Callable[[], Any], repeats: int = 7, calls: int = 1) -> list[float]:
    """Median seconds a call of each.

    They take turns, so that a drift in the machine's speed hits all. Numba's threads spin for a
    while after a call and would slow the other side's first, so short calls come `calls` a turn.
    """
    turns = [in_a_row(function, calls) for function in functions]
    rounds = [[timed(turn)[1] / calls for turn in turns] for _ in range(repeats + 1)]
    return [statistics.median(column[1:]) for column in zip(*rounds, strict=True)]
