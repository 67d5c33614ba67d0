"""An ONNX graph under construction; its values are known by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """A constant or an operation that is asked for twice is added once."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names: dict[Any, str] = {}

    def constant(self, value: Any, dtype: Any) -> str:
        array = np.asarray(value, dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._names:
            self._names[key] = f"constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def integers(self, values: Sequence[int]) -> str:
        """A shape or a list of axes, which operators take as an input."""
        return self.constant(list(values), np.int64)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        key = (operator, inputs, repr(attributes))
        if key not in self._names:
            name = self._names[key] = f"{operator}_{len(self.nodes)}"
            # Older runtimes name a fused node after its parts, and refuse two of one name.
            self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return self._names[key]

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.add("Reshape", value, self.integers(shape), allowzero=1)
