"""Flax building blocks that know nothing of trading. Each is written for one example."""

from warrior_jax.layers.attention import RMAT, RelativeCrossAttention, RelativeSelfAttention
from warrior_jax.layers.basic import Concatenate, ResidualConv, VariableConv
from warrior_jax.layers.bayesian import BayesianLinear, gaussian_sample
from warrior_jax.layers.carry import CarryScope, initial_carry
from warrior_jax.layers.cscm import CSCM
from warrior_jax.layers.diffusion import DirectionalDiffusion
from warrior_jax.layers.experts import AdaptiveBottleneck, Ensemble
from warrior_jax.layers.hyperbolic import HypDiff, Hyperboloids, hyper_projection
from warrior_jax.layers.memory import MemoryStack
from warrior_jax.layers.normalisation import RevIN, RunningNorm
from warrior_jax.layers.piecewise import piecewise_linear
from warrior_jax.layers.psformer import PSformer
from warrior_jax.layers.quantiles import ACSRMHead, FQFHead
from warrior_jax.layers.recurrent import LSTM, Mamba
from warrior_jax.layers.sac import SoftActorCriticHead
from warrior_jax.layers.shuffle import SegmentShuffle
from warrior_jax.layers.spiking import MultiScaleExcitation
from warrior_jax.layers.temporal import TemporalEmbedding
from warrior_jax.layers.wavelets import legendre_wavelets

__all__ = [
    "CSCM",
    "LSTM",
    "RMAT",
    "ACSRMHead",
    "AdaptiveBottleneck",
    "BayesianLinear",
    "CarryScope",
    "Concatenate",
    "DirectionalDiffusion",
    "Ensemble",
    "FQFHead",
    "HypDiff",
    "Hyperboloids",
    "Mamba",
    "MemoryStack",
    "MultiScaleExcitation",
    "PSformer",
    "RelativeCrossAttention",
    "RelativeSelfAttention",
    "ResidualConv",
    "RevIN",
    "RunningNorm",
    "SegmentShuffle",
    "SoftActorCriticHead",
    "TemporalEmbedding",
    "VariableConv",
    "gaussian_sample",
    "hyper_projection",
    "initial_carry",
    "legendre_wavelets",
    "piecewise_linear",
]
