"""Stages that are the same program, trained as one `vmap` whose members share the local devices."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from warrior_jax.training.compiled import CompiledStage, stage_functions
from warrior_jax.training.journal import DivergedError, Journal, Trained
from warrior_jax.training.loop import Progress, train_alone

_SAVE_SECONDS = 60.0  # each member saves its own checkpoint, so a batch saves less often
_BY_MEMBER = PartitionSpec("member")

Outcome = Trained | DivergedError


class Job(NamedTuple):
    """One member's stage, ready for its steps."""

    journal: Journal
    data: Any


def _program(job: Job) -> tuple[Any, bytes]:
    """Equal for two jobs only if the functions of one can stand in for the other's.

    A loss is a closure over settings and sizes, so only its traced text can tell.
    """
    run, validate = stage_functions(job.journal.stage)

    def both(state: Any, tally: Any, data: Any) -> Any:
        return run(state, tally, data, state.step), validate(state, data)

    arguments = (job.journal.run.state, job.journal.run.tally, job.data)
    text = jax.jit(both, keep_unused=True).lower(*arguments).as_text()
    return jax.tree.structure(arguments), hashlib.sha256(text.encode()).digest()


def group_jobs(jobs: Sequence[Job]) -> list[list[int]]:
    """The numbers of the jobs, in groups that can train as one batch."""
    names = [job.journal.stage.name for job in jobs]
    groups: dict[Any, list[int]] = {}
    for number, (job, name) in enumerate(zip(jobs, names, strict=True)):
        program = _program(job) if names.count(name) > 1 else None
        groups.setdefault((name, program), []).append(number)
    return list(groups.values())


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


class _Members:
    """Moves trees between the host, one a member, and the devices, stacked and sharded."""

    def __init__(self, count: int) -> None:
        self.count, self._each = count, -(-count // jax.local_device_count())
        devices = jax.local_devices()[: -(-count // self._each)]
        self.mesh = Mesh(np.array(devices), ("member",))

    def padded(self, items: Sequence[Any]) -> list[Any]:
        """Copies of the last member fill the last device."""
        return [*items, *[items[-1]] * (self._each * self.mesh.size - self.count)]

    def stack(self, trees: Sequence[Any]) -> Any:
        def stacked(*leaves: Any) -> Any:
            return (jax.numpy if _is_key(leaves[0]) else np).stack(leaves)

        return self.place(jax.tree.map(stacked, *self.padded(trees)))

    def place(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self.mesh, _BY_MEMBER))

    def unstack(self, tree: Any) -> list[Any]:
        def fetched(leaf: jax.Array) -> Any:
            if not _is_key(leaf):
                return np.asarray(leaf)
            return jax.random.wrap_key_data(np.asarray(jax.random.key_data(leaf)), dtype=leaf.dtype)  # type: ignore[arg-type]

        tree = jax.tree.map(fetched, tree)
        return [jax.tree.map(lambda leaf, i=i: leaf[i], tree) for i in range(self.count)]

    def transform(self, jit: Any, function: Any) -> Any:
        # Under `shard_map` each device loops by itself, and never waits for another's condition.
        mapped = jax.shard_map(
            jax.vmap(function),
            mesh=self.mesh,
            in_specs=_BY_MEMBER,
            out_specs=_BY_MEMBER,
            check_vma=False,
        )
        return jit(mapped, in_shardings=NamedSharding(self.mesh, _BY_MEMBER))


def train_batch(
    jobs: Sequence[Job], progress: Progress, *, save_seconds: float = _SAVE_SECONDS
) -> list[Outcome]:
    """Trains one of `group_jobs`' groups. Each member has its own rounds, best weights, early stop
    and checkpoint, and one that diverges does not stop the others."""
    journals, failures = [job.journal for job in jobs], {}

    @contextlib.contextmanager
    def surviving(number: int) -> Iterator[None]:
        try:
            yield
        except DivergedError as error:
            failures[number] = error

    if len(jobs) == 1:
        with surviving(0):
            return [train_alone(journals[0], jobs[0].data, progress, save_seconds)]
        return [failures[0]]

    members, stage = _Members(len(jobs)), journals[0].stage
    where = "1 device" if members.mesh.size == 1 else f"{members.mesh.size} devices"
    label = f"{stage.name} ({len(jobs)} members on {where})"
    timing = {"compile_seconds": 0.0, "compiled_seconds": 0.0}
    state = members.stack([journal.run.state for journal in journals])
    data = members.stack(jax.device_put([job.data for job in jobs]))
    compiled = CompiledStage(
        stage, state, data, timing, transform=members.transform, place=members.place
    )

    def unfinished() -> dict[int, Journal]:
        return {i: one for i, one in enumerate(journals) if not one.finished and i not in failures}

    while active := unfinished():
        progress(label, min(journal.step for journal in active.values()), stage.steps)
        ends = [one.round_end if i in active else one.step for i, one in enumerate(journals)]
        if ends != [journal.step for journal in journals]:
            tally = members.stack([journal.run.tally for journal in journals])
            results = compiled.advance(state, tally, np.array(members.padded(ends)))
            state, own = results[0], members.unstack(results)
            for number, journal in active.items():
                with surviving(number):
                    journal.record_steps(*own[number])
        # Those who resumed further on wait at their round's end, so one validation serves all.
        if (active := unfinished()) and all(one.step == one.round_end for one in active.values()):
            scores = compiled.validate(state)
            for number, journal in active.items():
                with surviving(number):
                    journal.close_round(None if scores is None else scores[number])
        for number, journal in active.items():
            for name, seconds in timing.items():
                journal.history["timing"][name] += seconds
            if number not in failures:
                journal.save_if_due(save_seconds)
        timing.update(dict.fromkeys(timing, 0.0))
    progress(label, stage.steps, stage.steps)
    return [failures.get(number) or journal.result() for number, journal in enumerate(journals)]
