"""Backbones, the feature cache, the SVM solvers, and the classifier made of them."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from few_digits import few_digits
from PIL import Image
from safetensors.torch import load_file
from sklearn.svm import LinearSVC
from stand_in_backbones import LIGHT_ALEXNET, write_alexnet, write_resnet18
from torch.nn import functional

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.evaluation.evaluate import evaluate
from inkdigit.models import get_recipe
from inkdigit.models.pretrained_svm import svm
from inkdigit.models.pretrained_svm.backbones import bicubic_matrix, load_backbone
from inkdigit.models.pretrained_svm.features import Extractor
from inkdigit.training.runs import Run, train_runs

CPU = torch.device("cpu")
IMAGES = few_digits().train.images[:20]


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("INKDIGIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def alexnet(tmp_path_factory):
    return str(write_alexnet(tmp_path_factory.mktemp("weights") / "narrow.onnx"))


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return str(write_resnet18(tmp_path_factory.mktemp("weights") / "narrow.safetensors"))


def features(backbone, images=IMAGES, progress=lambda *_: None):
    return Extractor(backbone, CPU, progress)(images)


def enlarged(image, side):
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((side, side), Image.BICUBIC)).clip(0, 255)


def zoo_fc7(path, image):
    """Run the zoo's graph as it stands, at Caffe's size, and return the output of its second Gemm."""
    model = onnx.load(path)
    for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_value = 227
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("r20", onnx.TensorProto.FLOAT, None))
    data = (enlarged(image, 227) - np.float32([104.0, 116.7, 122.7])[:, None, None])[None]
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"data_0": data})[0][0]


def test_the_enlargement_is_pillows_bicubic():
    matrix = bicubic_matrix(28, 227)
    assert np.allclose((matrix @ IMAGES[13] @ matrix.T).clip(0, 255), enlarged(IMAGES[13], 227), atol=1e-2)
    assert np.allclose(matrix.sum(axis=1), 1)


def test_fc7_is_tapped_before_its_relu_and_matches_the_source_graph(alexnet):
    backbone = load_backbone(alexnet)
    assert (backbone.architecture, backbone.layer, backbone.width) == ("BVLC AlexNet", "fc7", 200)
    fc7 = features(backbone)
    assert np.allclose(fc7[13], zoo_fc7(alexnet, IMAGES[13]), atol=1e-3)
    assert fc7.min() < 0
    assert np.allclose(features(load_backbone(alexnet, "relu7")), fc7.clip(min=0), atol=1e-4)


def test_resnet18_matches_a_plain_implementation(resnet):
    weights = load_file(resnet)

    def layer(values, convolution, norm, stride, padding):
        values = functional.conv2d(values, weights[f"{convolution}.weight"], stride=stride, padding=padding)
        parts = (weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(values, *parts)

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    values = ((torch.tensor(enlarged(IMAGES[0], 224)) / 255 - mean) / deviation)[None]
    values = functional.max_pool2d(layer(values, "conv1", "bn1", 2, 3).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        stride = 2 if block in ("layer2.0", "layer3.0", "layer4.0") else 1
        inner = layer(values, f"{block}.conv1", f"{block}.bn1", stride, 1).relu()
        shortcut = layer(values, f"{block}.downsample.0", f"{block}.downsample.1", 2, 0) if stride == 2 else values
        values = (layer(inner, f"{block}.conv2", f"{block}.bn2", 1, 1) + shortcut).relu()
    assert np.allclose(features(load_backbone(resnet, "pool"))[0], values.mean(dim=(0, 2, 3)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("side_px", [224, 160, 112])
def test_resnet18_gives_the_same_grid_at_every_size(resnet, side_px):
    widths = [load_backbone(resnet, layer, side_px).width for layer in ("layer3", "layer4", "pool")]
    assert widths == [4 * 4 * 12, 3 * 3 * 16, 16]


def test_the_cache_goes_on_from_a_torn_file_and_then_computes_nothing(alexnet, cache):
    backbone, heard = load_backbone(alexnet), []
    whole = features(backbone).copy()
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[: 4 * backbone.width * 16 + 5])
    for _ in range(2):
        assert np.array_equal(features(backbone, progress=lambda _, done, __: heard.append(done)), whole)
    assert heard == [20]
    assert not np.array_equal(features(backbone, IMAGES[::-1]), whole)


def test_no_other_weights_stand_in_for_missing_or_wrong_ones(monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError("403")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InkdigitError, match="could not download BVLC AlexNet"):
        next(train_runs([Run(get_recipe("alexnet-svm"))], few_digits(), device="cpu"))
    (tmp_path / "cut.safetensors").write_bytes(b"\x10\0\0")
    for wrong in (LIGHT_ALEXNET.with_name("light_squeezenet.onnx"), tmp_path / "cut.safetensors"):
        with pytest.raises(InkdigitError, match="does not hold the weights"):
            load_backbone(str(wrong))
    for choice in (["vgg"], ["alexnet", "layer3"], ["alexnet", "fc7", 112]):
        with pytest.raises(UsageError):
            load_backbone(*choice)


def test_the_dual_solver_converges_to_liblinears_planes_and_sgd_comes_near():
    data = few_digits().train
    inputs, rows = data.images[:, ::2, ::2].reshape(len(data), -1).astype(np.float32) / 255, np.arange(100, 600)
    problem = (inputs, rows, data.labels[rows], 10, 0.1)
    expected = LinearSVC(loss="hinge", C=0.1, max_iter=10_000, random_state=0).fit(inputs[rows], data.labels[rows])
    weights = svm.fit_dual(*problem, 10_000, np.random.default_rng(0))
    assert np.allclose(svm.margins(inputs, weights), expected.decision_function(inputs), atol=0.02)
    rough = svm.margins(inputs, svm.fit_sgd(*problem, 20, np.random.default_rng(0)))
    assert np.mean(rough.argmax(axis=1) == expected.predict(inputs)) > 0.9


def test_the_draw_balances_classes_unless_that_would_throw_most_images_away():
    def counts(sizes, **settings):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        drawn = get_recipe("alexnet-svm").with_settings(**settings).draw(labels, np.random.default_rng(0))
        return np.bincount(labels[np.unique(drawn)]).tolist()

    assert counts([100, 110, 120], fraction=0.3) == [30, 30, 30]
    assert counts([3, 110, 120]) == counts([3, 110, 120], balance="never") == [3, 110, 120]
    assert counts([3, 110, 120], balance="always") == [3, 3, 3]


def test_the_model_file_holds_backbone_and_svms_and_says_whose_weights_it_has(alexnet):
    data, recipe = few_digits(240, 48), get_recipe("alexnet-svm").with_settings(backbone=alexnet)
    trained = next(train_runs([Run(recipe)], data, device="cpu"))
    (evaluation,) = evaluate(trained.model, data).evaluations
    assert np.allclose(evaluation.scores.probabilities, trained.test_scores, atol=1e-3)
    assert evaluation.scores.accuracy > 0.5
    assert (evaluation.info.origin["backbone"], evaluation.info.origin["weights"]) == ("BVLC AlexNet", "narrow.onnx")
