"""Traces the rules of a page from the detector's maps, and joins the pieces of each."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.maps import STRIDE_PX, Map
from inkdigit.reading.thresholds import BREAK_IN_A_RULE, RULE, SAME_RULE, SHORTEST_RULE

Points = NDArray[np.complex128]  # as x + iy


class Rule(NamedTuple):
    """A straight rule on the flattened page: where it lies, and from where to where it runs."""

    at: float
    start: float
    end: float

    def shared(self, start: float, end: float) -> float:
        """Return how much of this stretch the rule runs along; it is negative if the two are apart."""
        return min(self.end, end) - max(self.start, start)


def trace(findings: Findings, which: Map, unit: float) -> list[Points]:
    """Return points along each rule of one direction, in the view's pixels. `unit` is the height of the writing."""
    step, is_down = STRIDE_PX / findings.scale, which == Map.DOWN
    strength = np.ascontiguousarray(findings.maps[which].T if is_down else findings.maps[which])
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((strength > RULE).view(np.uint8))
    traced = []
    for label, (left, top, width, height, area) in enumerate(boxes.tolist()[1:], 1):
        if width * step > SHORTEST_RULE * unit and area < 5 * width:
            window = slice(top, top + height), slice(left, left + width)
            weights = strength[window] * (labels[window] == label)
            along, at = np.arange(width) + left + 0.5, np.arange(height) @ weights / weights.sum(axis=0) + top + 0.5
            points = step * (at + 1j * along if is_down else along + 1j * at)
            traced.append(points[np.linspace(0, width - 1, 2 + width // 12).astype(int)])
    return traced


def joined(pieces: Iterable[Rule], unit: float) -> list[Rule]:
    """Join the pieces that continue or double each other."""
    rules: list[Rule] = []
    for piece in sorted(pieces, key=lambda rule: rule.start):
        for index, rule in enumerate(rules):
            if abs(rule.at - piece.at) < SAME_RULE * unit and piece.start - rule.end < BREAK_IN_A_RULE * unit:
                share = (piece.end - piece.start) / (piece.end - piece.start + rule.end - rule.start + 1e-9)
                rules[index] = Rule(rule.at + share * (piece.at - rule.at), rule.start, max(rule.end, piece.end))
                break
        else:
            rules.append(piece)
    return sorted(rules)


def boundaries(rules: Iterable[Rule], start: float, end: float, least_share: float, nearest: float) -> list[float]:
    """Return where rules lie that together run along enough of a stretch. Those within `nearest` count as one."""
    groups: list[list[Rule]] = []
    for rule in sorted(rule for rule in rules if rule.shared(start, end) > 0):
        if groups and rule.at - groups[-1][0].at < nearest:
            groups[-1].append(rule)
        else:
            groups.append([rule])
    lengths = [[rule.shared(start, end) for rule in group] for group in groups]
    return [
        sum(rule.at * length for rule, length in zip(group, each, strict=True)) / sum(each)
        for group, each in zip(groups, lengths, strict=True)
        if sum(each) > least_share * (end - start)
    ]
