"""What a model file's graph shows: the memory it needs, and the filters of its first layer."""

import math
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, shape_inference

from inkdigit.datasets.dataset import SIDE_PX

MAX_FILTERS = 96
FLOAT_BYTES = 4


class Anatomy(NamedTuple):
    """Sizes counted from the graph, so they are the same on every machine."""

    weight_bytes: int
    activation_bytes: int  # the most that the values between layers take at once, for one image
    filters: NDArray[np.float32]  # (filters, height, width, channels); empty if the first layer has none to show


def dissect(content: bytes) -> Anatomy:
    """Return the anatomy of a classifier's model file. An ensemble shows the filters of its first member."""
    model = onnx.load_model_from_string(content)
    weight_bytes = FLOAT_BYTES * sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
    return Anatomy(weight_bytes, _activation_bytes(model), _first_filters(model.graph)[:MAX_FILTERS])


def _activation_bytes(model: onnx.ModelProto) -> int:
    stored = {tensor.name for tensor in model.graph.initializer}  # Older exporters list weights as inputs too.
    pixels = next(each for each in model.graph.input if each.name not in stored)
    pixels.type.tensor_type.shape.dim[0].dim_value = 1
    del model.graph.value_info[:]
    graph = shape_inference.infer_shapes(model, data_prop=True).graph
    sizes = {
        value.name: math.prod(dimension.dim_value or 1 for dimension in value.type.tensor_type.shape.dim)
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    last_use = {name: place for place, node in enumerate(graph.node) for name in node.input}
    alive, peak = {pixels.name}, 0
    for place, node in enumerate(graph.node):
        if alive.intersection(node.input):  # The other nodes only work on weights.
            alive.update(node.output)
        peak = max(peak, sum(sizes.get(name, 0) for name in alive))
        alive = {name for name in alive if last_use.get(name, place) > place}
    return FLOAT_BYTES * peak


def _first_filters(graph: onnx.GraphProto) -> NDArray[np.float32]:
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm") and node.input[1] in weights:
            array = numpy_helper.to_array(weights[node.input[1]])
            if array.ndim == 4 and array.shape[1] in (1, 3):
                return array.transpose(0, 2, 3, 1)
            if array.ndim == 2 and len(array) == SIDE_PX**2:
                return array.T.reshape(-1, SIDE_PX, SIDE_PX, 1)
            break
    return np.zeros((0, 1, 1, 1), np.float32)
