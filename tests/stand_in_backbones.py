"""Weights with the layout of the two backbones, but narrow and random, so that tests need no download."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from safetensors.numpy import save_file

# The model zoo's own graph of BVLC AlexNet, with every weight a constant.
LIGHT_ALEXNET = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light" / "light_bvlc_alexnet.onnx"
NARROWER = {96: 8, 48: 4, 256: 8, 384: 8, 192: 4, 9216: 8 * 36, 4096: 200}


def write_alexnet(path):
    model, rng = onnx.load(LIGHT_ALEXNET), np.random.default_rng(0)
    graph = model.graph
    shapes = {tensor.name: [NARROWER.get(n, n) for n in numpy_helper.to_array(tensor)] for tensor in graph.initializer}
    tensors = [numpy_helper.from_array(np.array(shapes["OC2_DUMMY_1"]), "OC2_DUMMY_1")]
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        values = rng.standard_normal(shape) * np.sqrt(1 / np.prod(shape[1:]))
        tensors.append(numpy_helper.from_array(values.astype(np.float32), node.output[0]))
        graph.node.remove(node)
    del graph.initializer[:], graph.input[1:]
    graph.initializer.extend(tensors)
    model.ir_version = 4  # from which weights need not be inputs too
    onnx.save(model, path)
    return path


def write_resnet18(path):
    rng, weights = np.random.default_rng(0), {}

    def add(convolution, norm, inputs, outputs, side):
        weights[f"{convolution}.weight"] = rng.standard_normal((outputs, inputs, side, side)) / side / inputs**0.5
        weights.update({f"{norm}.{name}": rng.uniform(0.5, 1.5, outputs) for name in ("weight", "running_var")})
        weights.update({f"{norm}.{name}": rng.normal(0, 0.1, outputs) for name in ("bias", "running_mean")})

    add("conv1", "bn1", 3, 4, 7)
    for stage in range(1, 5):
        inputs, outputs = 4 * max(1, stage - 1), 4 * stage
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            add(f"{block}.conv1", f"{block}.bn1", inputs if block.endswith("0") else outputs, outputs, 3)
            add(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", inputs, outputs, 1)
    save_file({name: values.astype(np.float32) for name, values in weights.items()}, path)
    return path
