"""Finds the perspective that makes a photographed form's rules and lines of print level and plumb."""

from itertools import combinations

import cv2
import numpy as np

from inkdigit.forms.ink import Matrix, Picture, moved, resized

_SIDE_PX = 700
_SHORTEST = 0.04  # of the side
_TOLERANCES_DEG = (12, 6, 3, 1.5, 1)


def straightening(darkness: Picture) -> Matrix:
    """Return the matrix from a picture of print to a straight one of about the same size and centre."""
    small, to_small = resized(darkness, _SIDE_PX / darkness.size**0.5)
    ink = (255 * small / (small + 0.15)).astype(np.uint8)
    # Blurred, a line of text has straight edges too.
    found = [cv2.createLineSegmentDetector().detect(each)[0] for each in (ink, cv2.GaussianBlur(ink, (0, 0), 3))]
    ends = np.concatenate([np.zeros((0, 4)), *(each.reshape(-1, 4) for each in found if each is not None)])
    ends = (ends.reshape(-1, 2, 2) - np.array(small.shape[::-1]) / 2) / _SIDE_PX
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    ends, lengths = ends[lengths > _SHORTEST], lengths[lengths > _SHORTEST]
    if not len(ends):
        return np.eye(3)
    margins = _margins(ends[np.argsort(-lengths)[:40]])
    ends, lengths = np.concatenate([ends, margins]), np.append(lengths, np.full(len(margins), _SHORTEST))

    def slopes(settings: Picture) -> Picture:
        """Return each segment's angle from the nearest axis."""
        first, last = moved(_matrix(settings), ends).reshape(-1, 2, 2).transpose(1, 2, 0)
        return (np.arctan2(*(last - first)[::-1]) + np.pi / 4) % (np.pi / 2) - np.pi / 4  # type: ignore[no-any-return]

    settings = np.zeros(4)
    settings[0] = -np.angle(np.sum(lengths**2 * np.exp(4j * slopes(settings)))) / 4
    stiffness = np.diag([1e-6, 1e-3, 1e-3, 1e-3])  # what no line speaks for stays as it is
    for tolerance in np.radians(_TOLERANCES_DEG):
        errors = slopes(settings)
        jacobian = np.stack([(slopes(settings + 1e-5 * step) - errors) / 1e-5 for step in np.eye(4)], axis=1)
        weighted = jacobian.T * (lengths**1.5 * np.exp(-((errors / tolerance) ** 2)))
        settings -= np.linalg.solve(weighted @ jacobian + stiffness, weighted @ errors + stiffness @ settings)
    to_unit = np.array([[1, 0, -small.shape[1] / 2], [0, 1, -small.shape[0] / 2], [0, 0, _SIDE_PX]]) @ to_small
    matrix: Matrix = np.linalg.inv(to_unit) @ _matrix(settings) @ to_unit
    return matrix


def _margins(ends: Picture) -> Picture:
    """Return segments that join the ends of equal, parallel rules. On lined paper, nothing else is plumb."""
    margins = [np.zeros((0, 2, 2))]
    for first, second in combinations(ends, 2):
        along = first[1] - first[0]
        second = second if (second[1] - second[0]) @ along > 0 else second[::-1]
        length, apart = np.linalg.norm(along), np.linalg.norm(second.mean(axis=0) - first.mean(axis=0))
        if length > 0.3 and apart > 0.1 and np.linalg.norm(second[1] - second[0] - along) < 0.1 * length:
            margins.append(np.stack([first, second], axis=1))
    return np.concatenate(margins)


def _matrix(settings: Picture) -> Matrix:
    turn, shear, lean_x, lean_y = settings
    rotation = np.array([[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    matrix: Matrix = np.array([[1, shear, 0], [0, 1, 0], [lean_x, lean_y, 1]]) @ rotation
    return matrix
