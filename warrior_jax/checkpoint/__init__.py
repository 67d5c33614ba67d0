"""Checkpoints that survive a kill, a full disk and damage. See docs/checkpoints.md."""

from warrior_jax.checkpoint.errors import (
    CheckpointError,
    ContractMismatchError,
    DamagedCheckpointError,
    LockedError,
    NewerFormatError,
    SaveError,
)
from warrior_jax.checkpoint.leaves import weight_fingerprint
from warrior_jax.checkpoint.store import Store, lock

__all__ = [
    "CheckpointError",
    "ContractMismatchError",
    "DamagedCheckpointError",
    "LockedError",
    "NewerFormatError",
    "SaveError",
    "Store",
    "lock",
    "weight_fingerprint",
]
