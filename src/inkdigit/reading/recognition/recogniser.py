"""Reads one whole field with the CTC network, with test-time augmentation if the first reading leaves doubt."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.calibration import Calibration, logistic
from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import Grey
from inkdigit.core.model_file import Model
from inkdigit.reading.framing import FIELD_HEIGHT_PX, field_input, rows_around, with_rows
from inkdigit.reading.recognition import ctc
from inkdigit.reading.recognition.alphabet import FRACTIONS, MARKS, OPERATOR, SPACE
from inkdigit.reading.recognition.evidence import Evidence, Parting
from inkdigit.reading.thresholds import AUGMENTATIONS, CLEAR_DIGITS, CLEAR_READING, SMALL_WRITING

MAX_FIELD_ASPECT = 200
_MARGIN_PX, _FRAME_PX = 6, 2
_DIGIT_FRAMES = 7  # the farthest that a digit's ink lies from where it is emitted
_NUMBER = re.compile(rf"[\d{FRACTIONS}](?:[\d{FRACTIONS}{re.escape(MARKS)}]*[\d{FRACTIONS}])?")


class Output(NamedTuple):
    """One run of the network: frames in CTC form, the writing's top and bottom as shares of the height, and more."""

    frames: NDArray[np.float32]
    top: float
    bottom: float
    printed_logit: float | None
    split: Parting


class Recogniser:
    """The field reader. It may be called from several threads at once."""

    def __init__(self, model: Model) -> None:
        self._model, self._labels = model, model.info.labels
        self._splitting = [self._labels.index(label) + 1 for label in (SPACE, OPERATOR) if label in self._labels]
        self.calibration = Calibration.of(model)

    def examine(self, grey: Grey, context: Grey | None = None) -> Evidence:
        """Return the evidence for an upright field of dark ink on light paper.

        `context` is a wider crop of the same writing. Any digit that the first has lost shows as a disagreement.
        """
        if grey.shape[1] > MAX_FIELD_ASPECT * grey.shape[0]:
            raise InkdigitError(f"a field may be at most {MAX_FIELD_ASPECT} times as wide as it is high")
        first = self._run(grey)
        outputs = [first] if context is None else [first, self._run(context)._replace(split=Parting())]
        evidence = self._evidence(outputs)
        if evidence.probability(evidence.text) >= CLEAR_READING and first.bottom - first.top >= SMALL_WRITING:
            return evidence
        for share, stretch in AUGMENTATIONS[: len(AUGMENTATIONS) + 1 - len(outputs)]:
            outputs.append(self._run(with_rows(grey, rows_around(len(grey), first.top, first.bottom, share)), stretch))
        return self._evidence(outputs)

    def glance(self, grey: Grey) -> Evidence:
        """Return the evidence of a single run."""
        return self._evidence([self._run(grey)])

    def numbers_in(self, grey: Grey) -> tuple[Evidence, list[tuple[float, float]]]:
        """Return the evidence of a single run, and where each clear number starts and ends as shares of the width."""
        levels = field_input(grey)
        frames, extras = self._network(levels)
        columns = frames.argmax(axis=1)
        emitted = np.flatnonzero(columns)
        symbols = "".join(self._labels[column - 1] for column in columns[emitted])
        spans = []
        for run in _NUMBER.finditer(symbols):
            if frames[emitted[run.start() : run.end()]].max(axis=1).mean() > CLEAR_DIGITS:
                first, last = int(emitted[run.start()]), int(emitted[run.end() - 1])
                spans.append(
                    (
                        _least_ink(levels, first - 1, first - _DIGIT_FRAMES),
                        _least_ink(levels, last + 2, last + _DIGIT_FRAMES),
                    )
                )
        return self._evidence([self._output(frames, extras, levels)]), spans

    def _network(self, levels: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return each frame's probabilities, and its outputs that are not symbols."""
        padded = np.zeros((1, 1, FIELD_HEIGHT_PX, max(32, (levels.shape[1] + 2 * _MARGIN_PX) & ~3)), np.float32)
        padded[0, 0, :, _MARGIN_PX : _MARGIN_PX + levels.shape[1]] = levels
        out, count = self._model.run(padded)[0][0], len(self._labels) + 1
        return _softmax(out[:, :count]), out[:, count:]

    def _evidence(self, outputs: list[Output]) -> Evidence:
        logits = [output.printed_logit for output in outputs if output.printed_logit is not None]
        printed = logistic(sum(logits) / len(logits)) if logits else None
        frames = tuple(output.frames for output in outputs)
        return Evidence(
            frames, self._labels, self.calibration, printed=printed, split=max(output.split for output in outputs)
        )

    def _run(self, grey: Grey, stretch: float = 1.0) -> Output:
        levels = field_input(grey, stretch)
        return self._output(*self._network(levels), levels)

    def _output(self, frames: NDArray[np.float32], extras: NDArray[np.float32], levels: NDArray[np.float32]) -> Output:
        seen = 1 - frames[:, 0]
        total = float(seen.sum())
        # A recogniser of the first release has no output for print.
        top, bottom, *printed = (seen @ extras / total).tolist() if total > 0.3 else (0.15, 0.85)
        split = self._split(frames, levels)
        return Output(ctc.squeezed(frames), top, bottom, printed[0] if printed else None, split)

    def _split(self, frames: NDArray[np.float32], levels: NDArray[np.float32]) -> Parting:
        """Find the likeliest place where one number ends and another starts, and make spaces blanks in `frames`."""
        if not self._splitting:
            return Parting()
        space, sign = self._splitting
        either = frames[:, space] + frames[:, sign]
        frame = int(either.argmax())
        chance, is_a_sign = (
            float(min(1.0, either[max(0, frame - 2) : frame + 3].sum())),
            frames[frame, sign] > frames[frame, space],
        )
        frames[:, 0] += frames[:, space]
        frames[:, space] = 0
        if chance < 0.05:
            return Parting()
        # A symbol is emitted somewhere on its ink, so the cuts go where there is least ink between the emissions.
        emitted = np.flatnonzero((frames[:, 0] + either < 0.5) & (abs(np.arange(len(frames)) - frame) > 1))
        before, after = emitted[emitted < frame], emitted[emitted > frame]
        if not (len(before) and len(after)):
            return Parting()
        last, first = int(before[-1]), int(after[0])
        start = _least_ink(levels, last + 1, frame if is_a_sign else first)
        return Parting(chance, start, _least_ink(levels, first, frame if is_a_sign else last), bool(is_a_sign))


def _softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    frames: NDArray[np.float32] = np.exp(logits - logits.max(axis=1, keepdims=True))
    frames /= frames.sum(axis=1, keepdims=True)
    return frames


def _least_ink(levels: NDArray[np.float32], near: int, far: int) -> float:
    """Return the emptiest place between two frames, as a share of the width. Of equals it takes the nearest."""
    width = levels.shape[1]
    frames = np.linspace(near, far, _FRAME_PX * abs(far - near) + 1)
    xs = (frames * _FRAME_PX - _MARGIN_PX).astype(int).clip(0, width - 1)
    ink = np.convolve((levels - 0.25).clip(0).sum(axis=0), (1, 2, 1), "same")
    return float((xs[ink[xs].argmin()] + 0.5) / width)
