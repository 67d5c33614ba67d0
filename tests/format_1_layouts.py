"""The names and shapes under which format 1 stores each network, at the tests' sizes.

A layout that changes needs a new format and a migration. Never edit a hash.
"""

import hashlib

import jax

LAYOUTS = {
    "masa": "7fd4526ab5a2",
    "masaat": "b96488578adf",
    "finmem": "85154e9cb21f",
    "finagent": "2cb25b846e9d",
    "fincon": "68742c57018e",
    "macrohft": "97dd682da698",
    "hidformer": "c22e9b0ec9ee",
    "hissd": "ad124b756b95",
    "adabn": "71227cae0cf1",
    "catch": "ea8c6672a62e",
    "cscm": "c363c6d2009a",
    "diffusion": "227440a305db",
    "hypdiff": "0e4ec888c4c0",
    "lstm": "d074a33682e7",
    "mamba": "320664d069b7",
    "psformer": "766108d98380",
    "rmat": "b8a8cce06992",
    "transformer": "b091b8bbc2d8",
    "habi": "9a398a067fc9",
}


def layout_hash(tree):
    leaves = jax.tree.leaves_with_path(tree)
    names = sorted((jax.tree_util.keystr(path), leaf.shape) for path, leaf in leaves)
    return hashlib.sha256(repr(names).encode()).hexdigest()[:12]
