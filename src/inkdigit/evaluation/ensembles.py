"""Joins classifiers into one model file that decides by vote, by summed probability or by the surest member."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import compose, inliner, version_converter

from inkdigit import __version__
from inkdigit.core.calibration import Calibration
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.graphs import PIXELS, GraphBuilder
from inkdigit.core.model_file import OPSET, ModelInfo, open_session, serialise
from inkdigit.evaluation.evaluate import Source, open_classifier

Rule = Literal["vote", "sum", "max"]
RULES: tuple[Rule, ...] = get_args(Rule)
MAX_BYTES = 2_000_000_000  # an ONNX file cannot pass 2 GiB
WINNING_MARGIN = 1.001


def build_ensemble(members: Sequence[Source], rule: Rule) -> bytes:
    """Return the model file of an ensemble. Each member keeps its own preprocessing, and may be an ensemble itself."""
    if rule not in RULES:
        raise UsageError(f"there is no rule {rule!r}; choose from {', '.join(RULES)}")
    if len(members) < 2:
        raise UsageError("an ensemble needs at least two models")
    opened = [open_classifier(member, threads=1) for member in members]
    infos = [each.info for each in opened]
    names = [f"model {place + 1}" if isinstance(each, bytes) else Path(each).name for place, each in enumerate(members)]
    labels = infos[0].labels
    for name, info in zip(names, infos, strict=True):
        if differing := set(labels) ^ set(info.labels):
            raise InkdigitError(f"{names[0]} and {name} have different classes: only one has {min(differing)!r}")
    if sum(len(each) if isinstance(each, bytes) else Path(each).stat().st_size for each in members) > MAX_BYTES:
        raise InkdigitError(f"these models add up to more than the {MAX_BYTES // 10**9} GB that one file can hold")

    graph = GraphBuilder()
    outputs = []
    for place, (member, info) in enumerate(zip(members, infos, strict=True)):
        output = _include(graph, member if isinstance(member, bytes) else Path(member).read_bytes(), f"member{place}/")
        in_order = graph.add("Gather", output, [info.labels.index(label) for label in labels], axis=1)
        outputs.append(graph.add("Unsqueeze", in_order, [0]))
    model = graph.model(_decide(graph, graph.add("Concat", *outputs, axis=0), rule, len(labels)))
    # The output is the members' mean probability, so their mean calibration is the nearest to its own.
    calibration = Calibration(
        *np.mean([(one.slope, one.offset) for one in map(Calibration.of, opened)], axis=0).tolist()
    )
    preprocessing = {"members": [info.preprocessing for info in infos]}
    origin = _origin(rule, [{"file": name, **info.origin} for name, info in zip(names, infos, strict=True)])
    return serialise(model, ModelInfo("classifier", labels, preprocessing, calibration.to_dict(), origin))


def combine(scores: Sequence[NDArray[np.float32]], rule: Rule) -> NDArray[np.float32]:
    """Return what an ensemble gives where its members give `scores`, each (images, classes)."""
    graph, classes = GraphBuilder(), scores[0].shape[1]
    model = graph.model(_decide(graph, PIXELS, rule, classes), shape=(len(scores), "N", classes))
    session = open_session(model.SerializeToString(), threads=1)
    return np.asarray(session.run(None, {PIXELS: np.stack(scores)})[0])


def _origin(rule: Rule, members: list[dict[str, Any]]) -> dict[str, Any]:
    origin: dict[str, Any] = {
        "recipe": "ensemble",
        "rule": rule,
        "members": members,
        "versions": {"inkdigit": __version__},
    }
    if all(member.get("data") == members[0].get("data") for member in members):
        origin["data"] = members[0].get("data", "")
    origin["western_digits"] = all(member.get("western_digits") for member in members)
    totals = [name for name in ("train_seconds", "samples_seen") if all(name in member for member in members)]
    return origin | {name: sum(member[name] for member in members) for name in totals}


def _include(graph: GraphBuilder, content: bytes, prefix: str) -> str:
    """Add a whole classifier to `graph`, and return the name of its probabilities."""
    model = onnx.load_model_from_string(content)
    if model.functions:
        model = inliner.inline_local_functions(model)
    if any(opset.domain == "" and opset.version != OPSET for opset in model.opset_import):
        model = version_converter.convert_version(model, OPSET)
    member = compose.add_prefix_graph(model.graph, prefix, inplace=True)
    graph.nodes += [onnx.helper.make_node("Identity", [PIXELS], [member.input[0].name]), *member.node]
    graph.constants += member.initializer
    return str(member.output[0].name)


def _decide(graph: GraphBuilder, scores: str, rule: Rule, classes: int) -> str:
    """Add the rule over `scores` (members, images, classes).

    The result is the members' mean probability, so that five hesitant votes do not pass for certainty. Where the rule
    picks another class than the mean would, that class is lifted just above the rest.
    """
    mean = graph.add("ReduceMean", scores, axes=[0], keepdims=0)
    if rule == "sum":
        return mean

    def one_hot_of_largest(values: str) -> str:
        largest = graph.add("Equal", graph.add("ArgMax", values, axis=-1), np.arange(classes))
        return graph.add("Cast", largest, to=onnx.TensorProto.FLOAT)

    if rule == "vote":
        support = graph.add("ReduceSum", one_hot_of_largest(scores), [0], keepdims=0)
    else:
        support = graph.add("ReduceMax", scores, axes=[0], keepdims=0)
    # The mean breaks ties, and then ArgMax takes the first class.
    leading = graph.add("Equal", support, graph.add("ReduceMax", support, axes=[1]))
    winner = one_hot_of_largest(graph.add("Where", leading, mean, -1.0))
    best_other = graph.add("ReduceMax", graph.add("Sub", mean, winner), axes=[1])
    lifted = graph.add("Max", mean, graph.add("Mul", winner, graph.add("Mul", best_other, WINNING_MARGIN)))
    return graph.add("Div", lifted, graph.add("ReduceSum", lifted, [1]))
