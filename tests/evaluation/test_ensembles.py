"""Ensembles: the three rules, and the one file that holds unlike members."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import inkdigit
from few_digits import few_digits
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from inkdigit.core.errors import InkdigitError
from inkdigit.core.model_file import Model, serialise
from inkdigit.evaluation.ensembles import RULES, build_ensemble, combine
from inkdigit.evaluation.evaluate import evaluate


def outputs(source):
    return Model(source).run(few_digits().test.images.astype(np.float32))[0]


def relabelled(file, labels):
    return serialise(onnx.load(file), replace(Model(file).info, labels=tuple(labels)))


# Sixteenths add up exactly in floating point, so ties are common and real.
@settings(derandomize=True, max_examples=15, deadline=None)
@given(arrays(int, (4, 30, 3), elements=st.integers(0, 16), fill=st.nothing()), st.sampled_from(RULES))
def test_each_rule_decides_as_defined_with_ties_going_to_the_sum_and_then_the_first_class(cuts, rule):
    scores = (np.diff(np.sort(cuts), prepend=0, append=16) / 16).astype(np.float32)
    combined = combine(list(scores), rule)
    for image, members in enumerate(scores.transpose(1, 0, 2)):
        votes = np.bincount(members.argmax(1), minlength=4)
        support = {"vote": votes, "sum": members.sum(0), "max": members.max(0)}[rule]
        assert combined[image].argmax() == max(range(4), key=lambda at: (support[at], members[:, at].sum(), -at))
    assert np.allclose(combined.sum(1), 1)


def test_a_unanimous_but_hesitant_vote_stays_hesitant():
    assert np.allclose(combine([np.array([[0.6, 0.4]], np.float32)] * 5, "vote"), [[0.6, 0.4]])


@pytest.mark.parametrize("rule", RULES)
def test_the_file_gives_what_its_members_give_each_with_its_own_preprocessing(models, tmp_path, rule):
    assert inkdigit("ensemble", *models, "--rule", rule, "--out", tmp_path / "all.onnx")[0] == 0
    onnx.checker.check_model(tmp_path / "all.onnx", full_check=True)
    assert np.allclose(outputs(tmp_path / "all.onnx"), combine([outputs(file) for file in models], rule), atol=1e-5)
    origin = Model(tmp_path / "all.onnx").info.origin
    assert ([member["file"] for member in origin["members"]], origin["data"]) == (models, "few")
    assert evaluate(tmp_path / "all.onnx", few_digits()).evaluations[0].scores.accuracy > 0.7


def test_members_may_be_ensembles_or_have_another_class_order_or_opset(models):
    older = onnx.load("dcst.onnx")
    older.opset_import[0].version = 14
    inner = build_ensemble(["plain.onnx", serialise(older, Model("dcst.onnx").info)], "sum")
    outer = build_ensemble([inner, relabelled("plain.onnx", "9876543210")], "sum")
    expected = (outputs("plain.onnx") + outputs("dcst.onnx")) / 4 + outputs("plain.onnx")[:, ::-1] / 2
    assert np.allclose(outputs(outer), expected, atol=1e-5)


def test_members_with_other_classes_are_refused(models):
    with pytest.raises(InkdigitError, match="different classes: only one has '9'"):
        build_ensemble(["plain.onnx", relabelled("dcst.onnx", "012345678x")], "vote")


def test_the_command_replaces_no_member_and_nothing_unasked(models):
    before = Path("dcst.onnx").read_bytes()
    assert "one of the members" in inkdigit("ensemble", *models, "--out", "dcst.onnx", "--overwrite")[2]
    assert "--overwrite" in inkdigit("ensemble", *models[:2], "--out", "dcst.onnx")[2]
    assert inkdigit("ensemble", "plain.onnx", "--out", "one.onnx")[0] == 2
    assert Path("dcst.onnx").read_bytes() == before
