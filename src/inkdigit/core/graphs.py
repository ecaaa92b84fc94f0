"""Writing a classifier's ONNX graph node by node, for the systems that are not PyTorch networks."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from inkdigit.core.model_file import OPSET

IR_VERSION = 8
PIXELS = "pixels"
PIXELS_SHAPE = ("N", 28, 28)


class GraphBuilder:
    """Collects nodes and constants. Values are passed around by name, starting from `PIXELS`."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        """Store `value`, as float32 if it is fractional and int64 if not, and return its name."""
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node over named values and arrays, and return the name of its output."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, output: str, name: str = "probabilities", shape: tuple[Any, ...] = PIXELS_SHAPE) -> onnx.ModelProto:
        """Return the model from an input of `shape` to the matrix `output`, which it calls `name`."""
        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [output], [name])],
            "inkdigit",
            [helper.make_tensor_value_info(PIXELS, onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ("N", None))],
            self.constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
