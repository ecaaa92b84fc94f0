"""The reader: pictures in, calibrated results out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import Grey, Source
from inkdigit.core.model_file import Model
from inkdigit.reading.batches import read_sources
from inkdigit.reading.detection.detector import Detector, Findings
from inkdigit.reading.detection.orientation import upright
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.framing import FAINTEST_INK, dark_on_light
from inkdigit.reading.layout.lines import SURELY_A_WORD, Spot, arrange, is_one_field, mindful_of_edges
from inkdigit.reading.recognition.digitwise import DigitwiseReader
from inkdigit.reading.recognition.evidence import NOT_A_DIGIT, Evidence
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.results import Box, Result, Writing
from inkdigit.reading.rules import Rules

Layout = Literal["auto", "page", "field"]
WEIGHTS = Path(__file__).parent.parent / "weights"
MAX_SPOTS = 20_000
_SMALL_CROP_PX = 80
LEGIBLE = 0.8  # a strip that reads with less confidence may be upside down

Sighting = tuple[Spot, Evidence | None]  # no evidence: bare paper


@cache
def shipped(name: Literal["recogniser", "detector"]) -> Model:
    """Return one of the package's own models. Each call of it takes one core; batches bring the others in."""
    return Model(WEIGHTS / f"{name}.onnx", threads=1)


class Reader:
    """Reads handwritten numbers. One reader serves any number of pictures and threads.

    `model` is a file from `inkdigit train` or `inkdigit tune`. With `layout="field"` each picture is one cropped field
    and gives one result. A result is `ok` if its chance of error is at most `max_error` and it keeps `rules`.
    With `only="handwritten"` or `"printed"`, numbers of the other kind are left out.

        reader = Reader(max_error=0.001)
        for result in reader.read_many(["scans", "more.pdf"]):
            print(result.file, result.text, result.status)
    """

    def __init__(
        self,
        model: Path | str | None = None,
        *,
        layout: Layout = "auto",
        max_error: float = 0.01,
        rules: Rules | None = None,
        only: Writing | None = None,
    ) -> None:
        if layout not in get_args(Layout):
            raise UsageError(f"the layout is auto, page or field, not {layout!r}")
        if not 0 <= max_error <= 1:
            raise UsageError(f"the largest error is a chance from 0 to 1, such as 0.01, not {max_error}")
        if only not in (None, *get_args(Writing)):
            raise UsageError(f"only is handwritten or printed, not {only!r}")
        self.layout, self.max_error, self.rules, self.only = layout, max_error, rules, only
        opened = shipped("recogniser") if model is None else Model(model, threads=1)
        if opened.info.kind == "detector":
            raise InkdigitError(f"{opened.name} only finds writing; give a model from `inkdigit train` or `tune`")
        is_classifier = opened.info.kind == "classifier"
        self._recogniser = Recogniser(shipped("recogniser") if is_classifier else opened)
        self._fields = DigitwiseReader(opened, self._recogniser) if is_classifier else self._recogniser
        self._drops_words = isinstance(self._fields, Recogniser) or self._fields.knows_only_digits

    def read(self, source: Source) -> list[Result]:
        """Return the results of a picture, PDF or folder, in reading order. A bad file gives a `failed` result."""
        return list(self.read_many([source]))

    def read_many(self, sources: Iterable[Source]) -> Iterator[Result]:
        """Yield the results of many sources in their order, using every core."""
        return read_sources(sources, self.read_page)

    def read_page(self, grey: Grey) -> list[Result]:
        """Return the results of one decoded page: at least one, which is `blank` if there is no number."""
        kept = [result for result in self._read_page(grey) if not self.only or result.writing in ("", self.only)]
        return kept or [Result(status="blank", confidence=1)]

    def stages(self, grey: Grey) -> dict[str, Image.Image]:
        """Return what each stage saw of one decoded page, in order. The keys become parts of file names."""
        return {"page": Image.fromarray(grey)}

    def _read_page(self, grey: Grey) -> list[Result]:
        if self.layout == "field":
            return [self._read_field(grey)]
        view, detector = View(dark_on_light(grey)), Detector(shipped("detector"))
        findings = detector.find(view)
        as_field = self._read_field(grey) if self.layout == "auto" and is_one_field(view, findings) else None
        if as_field and as_field.confidence > LEGIBLE:
            return [as_field]
        if self._drops_words:  # the recogniser cannot tell which way up another script is
            view, findings = upright(view, findings, detector, self._recogniser)
        if as_field and view.turn_deg != 180:
            return [as_field]
        results = self._read_sheet(view, findings)
        if self.layout == "auto" and len(results) == 1 and len(grey) < _SMALL_CROP_PX and not view.angle_rad:
            # One number in a small picture is a field after all. Read whole, it cannot lose a digit to the detector.
            whole = self._read_field(grey)
            if whole.confidence > LEGIBLE and NOT_A_DIGIT not in whole.text:
                return [whole]
        return results

    def examine(self, grey: Grey) -> Evidence:
        """Return the evidence for one upright, cropped field."""
        grey = dark_on_light(grey)
        evidence = self._fields.examine(grey)
        if len(grey) < _SMALL_CROP_PX or (evidence.text and evidence.chance(evidence.text) > 0.9):
            return evidence
        # Small writing in a large field is lost when the field is scaled down, so find it first.
        view = View(grey)
        regions = [region for region in Detector(shipped("detector")).find(view).regions if region.presence > 0.8]
        if not regions:
            return evidence
        writing = reduce(Region.joined, (replace(region, angle_rad=0) for region in regions))
        if writing.height > 0.3 * view.height:
            return evidence
        return self._fields.examine(dark_on_light(view.cut(writing.grown(writing.height, 0.25 * writing.height))))

    def _read_field(self, grey: Grey) -> Result:
        result = judge(self.examine(grey), self.rules, self.max_error)
        return replace(result, line=1, box=Box(0, 0, grey.shape[1], grey.shape[0]))

    def _read_sheet(self, view: View, findings: Findings) -> list[Result]:
        results = []
        for number, line in enumerate(self._sightings(view, findings), 1):
            for spot, evidence in line:
                result = (
                    judge(evidence, self.rules, self.max_error) if evidence else Result(status="blank", confidence=1)
                )
                table, row, column = spot.cell[:3] if spot.cell else (None, None, None)
                box = view.box(spot.region)
                results.append(
                    replace(result, line=number, box=box, turn_deg=view.turn_deg, table=table, row=row, column=column)
                )
        return results or [Result(status="blank", confidence=1)]

    def _sightings(self, view: View, findings: Findings) -> list[list[Sighting]]:
        """Examine every spot, and leave out the words."""
        if len(findings.regions) > MAX_SPOTS:
            raise InkdigitError(f"the page has more than {MAX_SPOTS:,} numbers and words, which is the limit")
        lines = []
        for spots in arrange(mindful_of_edges(view, findings)):
            line: list[Sighting] = []
            for spot in spots:
                if spot.region.numberness < SURELY_A_WORD and self._drops_words:
                    continue
                if spot.is_empty_cell and _is_bare(view, spot.region):
                    line.append((spot, None))
                    continue
                evidence = self._fields.examine(dark_on_light(view.cut(spot.region)))
                if self._is_reported(spot, evidence):
                    line.append((spot, replace(evidence, belief=evidence.belief * _belief(spot, evidence))))
            lines.append(line)
        return [line for line in lines if line]

    def _is_reported(self, spot: Spot, evidence: Evidence) -> bool:
        """Weigh the detector's opinion against the recogniser's. A cancelled value stays, to be shown as unsure."""
        region, text = spot.region, evidence.text
        if spot.is_empty_cell:
            return NOT_A_DIGIT not in text
        if not self._drops_words:
            return bool(text)
        if NOT_A_DIGIT in text:
            is_mostly_digits = 2 * text.count(NOT_A_DIGIT) < len(text)
            return region.numberness > (0.5 if is_mostly_digits else 0.8) and region.presence > 0.8
        found = region.presence * region.numberness / (0.35 if spot.cell else 0.9)
        return any(map(str.isdigit, text)) and evidence.chance(text) > 1 - found


def _belief(spot: Spot, evidence: Evidence) -> float:
    """The recogniser takes its crop on trust, so the detector's doubts must count too."""
    if spot.is_empty_cell:
        return 0.9 if evidence.text else 1.0
    found = min(1.0, spot.region.presence / 0.7) * min(1.0, spot.region.numberness / 0.6)
    return found * (0.9 if spot.is_crowded or spot.region.is_cut_off else 1.0)


def _is_bare(view: View, cell: Region) -> bool:
    inset = -0.2 * min(cell.width, cell.height)
    inside = view.cut(cell.grown(inset, inset))
    return bool(np.abs(inside - np.median(inside)).max() < 2 * FAINTEST_INK)


def read(
    source: Source,
    model: Path | str | None = None,
    *,
    layout: Layout = "auto",
    max_error: float = 0.01,
    rules: Rules | None = None,
    only: Writing | None = None,
) -> list[Result]:
    """Return the numbers in a picture, PDF or folder. The settings are those of `Reader`.

    for result in read("examples/photo.jpg"):
        print(result.text, result.status)
    """
    return Reader(model, layout=layout, max_error=max_error, rules=rules, only=only).read(source)
