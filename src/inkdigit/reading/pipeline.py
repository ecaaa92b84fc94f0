"""Reads one page in four public stages: detect, arrange, recognise and judge."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from inkdigit.core.images import Grey
from inkdigit.reading import thresholds
from inkdigit.reading.columns import Reading
from inkdigit.reading.detection.checking import checked
from inkdigit.reading.detection.detector import Detector, Findings
from inkdigit.reading.detection.orientation import upright
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.detection.tidying import tidied
from inkdigit.reading.framing import dark_on_light, is_bare, with_rows
from inkdigit.reading.layout.items import Grouping
from inkdigit.reading.layout.spots import Spot, arrange
from inkdigit.reading.recognition.alphabet import MARKS, OPERATOR
from inkdigit.reading.recognition.digitwise import DigitwiseReader
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.recognition.notation import has_value, spelt
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.results import Alternative, Box, Result
from inkdigit.reading.rules import Rules
from inkdigit.reading.verdicts import offering, verdicts


class Pipeline(NamedTuple):
    """The stages of a `Reader`, which has one as `reader.pipeline`. Each stage takes what the one before returns.

    findings = pipeline.detect(grey)
    spots = pipeline.arrange(findings)
    readings = pipeline.recognise(findings, spots)
    results = pipeline.judge(findings, readings)
    """

    detector: Detector
    recogniser: Recogniser
    classifier: DigitwiseReader | None  # a user's own, which then names the digits
    rules: Rules | None
    max_error: float

    def detect(self, grey: Grey) -> Findings:
        """Return the writing and the rules of a page, in the view in which it is upright."""
        return self._settled(self.detector.find(View(dark_on_light(grey))))

    def arrange(self, findings: Findings) -> list[Spot]:
        """Return the places to read in reading order, each with its line and its cell."""
        return arrange(findings)

    def recognise(self, findings: Findings, spots: list[Spot]) -> list[Reading]:
        """Return the evidence for each spot that may hold a number. One that proves to hold two becomes two."""
        return [reading for spot in spots for reading in self._readings(findings.view, spot)]

    def judge(self, findings: Findings, readings: list[Reading]) -> list[Result]:
        """Return a row for each number and each cell of a table, or else one row that says that there is none."""
        return verdicts(findings, readings, self.rules, self.max_error, knows_the_script=self._knows_the_script)

    def read(self, grey: Grey, *, may_be_a_field: bool) -> list[Result]:
        """Take a picture through every stage, unless it is a cropped field, which is best read whole."""
        findings = self.detector.find(View(dark_on_light(grey)))
        if may_be_a_field and _is_shaped_as_a_field(findings) and (evidence := self.examine(grey)).split.chance < 0.5:
            return [self._either_way_up(grey, evidence)]
        findings = self._settled(findings)
        return self.judge(findings, self.recognise(findings, self.arrange(findings)))

    def read_field(self, grey: Grey, evidence: Evidence | None = None) -> Result:
        """Return the result for one upright, cropped field."""
        result = judge(evidence or self.examine(grey), self.rules, self.max_error)
        return replace(result, line=1, box=Box(0, 0, grey.shape[1], grey.shape[0]))

    def examine(self, grey: Grey) -> Evidence:
        """Return the evidence for one upright, cropped field."""
        grey = dark_on_light(grey)
        evidence = self._examine(grey)
        height, width = grey.shape
        if (
            not evidence.text
            and height / 2 < width < 1.5 * height
            and not is_bare(grey[height // 4 : height - height // 4, width // 3 : width - width // 3])
        ):
            # A 1 that runs from edge to edge looks like a rule until there is paper around it.
            evidence = max(
                evidence,
                self._examine(with_rows(grey, range(-height // 4, height + height // 4))),
                key=lambda one: has_value(one.text),
            )
        if len(grey) < thresholds.SMALL_CROP_PX or (evidence.text and evidence.chance(evidence.text) > 0.9):
            return evidence
        # Small writing in a large field is lost when the field is scaled down, so find it first.
        view = View(grey)
        found = self.detector.find(view).regions
        regions = [replace(one, angle_rad=0) for one in found if one.presence > thresholds.CLEAR_PRESENCE]
        if not regions or (writing := reduce(Region.joined, regions)).height > thresholds.SMALL_WRITING * view.height:
            return evidence
        return self._examine(dark_on_light(view.cut(writing.grown(writing.height, 0.25 * writing.height))))

    @property
    def _knows_the_script(self) -> bool:
        """A classifier may know another script, which the shipped networks take for words and cannot set upright."""
        return self.classifier is None or self.classifier.knows_only_digits

    def _settled(self, findings: Findings) -> Findings:
        if not self._knows_the_script:
            return checked(findings, None)
        return checked(upright(findings, self.detector, self.recogniser), self.recogniser)

    def _examine(self, grey: Grey, context: Grey | None = None) -> Evidence:
        return (self.classifier or self.recogniser).examine(grey, context)

    def _either_way_up(self, grey: Grey, evidence: Evidence) -> Result:
        """Nothing around a crop shows which way up it is, so it must read better this way than the other."""
        if not (self._knows_the_script and evidence.text):
            return self.read_field(grey, evidence)
        turned = self.recogniser.glance(np.ascontiguousarray(dark_on_light(grey)[::-1, ::-1]))
        own, other = evidence.probability(evidence.text), turned.probability(turned.text)
        if (
            spelt(turned.text).objection
            or not turned.text
            or turned.text == evidence.text
            or other < (min(own, thresholds.LEGIBLE) if set(evidence.text) <= set("01689") else own)
        ):
            return self.read_field(grey, evidence)
        is_turned = own < thresholds.LEGIBLE < other and len(turned.text) > 2
        chosen, rival = (turned, evidence) if is_turned else (evidence, turned)
        result = self.read_field(grey, chosen.doubted(thresholds.DOUBTED, "it may be upside down"))
        offered = Alternative(spelt(rival.text).text, (1 - thresholds.DOUBTED) * rival.chance(rival.text))
        return replace(offering(result, [offered]), turn_deg=180 * is_turned)

    def _readings(self, view: View, spot: Spot) -> Iterator[Reading]:
        writing = spot.writing
        if writing is None:
            inset = -0.2 * min(spot.crop.width, spot.crop.height)
            is_empty = is_bare(view.cut(spot.crop.grown(inset, inset)))
            yield Reading(spot, None if is_empty else self.recogniser.glance(dark_on_light(view.cut(spot.crop))))
        elif self._knows_the_script and writing.number + writing.mark * bool(spot.cell) < thresholds.SURELY_A_WORD:
            yield Reading(spot, None)
        else:
            yield from self._numbers(view, spot, writing)

    def _numbers(self, view: View, spot: Spot, writing: Region) -> Iterator[Reading]:
        crop = view.cut(spot.crop)
        if writing.printed > 0.9:  # only print is ever reversed out of a dark ground
            evidence = self._examine(dark_on_light(crop))
        else:
            evidence = self._examine(crop, view.cut(spot.context))
        split = evidence.split
        crops = _between(spot.crop, 0, split.start), _between(spot.crop, split.end, 1)
        parts = writing.between(writing.left, crops[0].right), writing.between(crops[1].left, writing.right)
        if (
            split.chance > thresholds.DOUBTFUL_GAP
            and min(part.width for part in parts) > 0.1 * writing.height
            and (split.is_a_sign or not _is_spaced_out(parts, evidence))
        ):
            if split.chance > (0.5 if split.is_a_sign else thresholds.SURE_GAP if spot.cell is None else 1):
                is_plain = split.is_a_sign or parts[1].left - parts[0].right > writing.height
                whole = () if is_plain else (Grouping((writing,), 1 - thresholds.DOUBTED),)
                for part, narrower in zip(parts, crops, strict=True):
                    yield from self._numbers(view, replace(_narrowed(spot, part, narrower), groupings=whole), part)
                return
            spot = replace(spot, groupings=(*spot.groupings, Grouping(parts, min(0.5, split.chance))))
        offers = [self._other_reading(view, grouping) for grouping in spot.groupings if has_value(evidence.text)]
        yield Reading(
            spot,
            evidence,
            tuple(offer for offer in offers if offer.text and not _is_parted_at_a_mark(evidence.text, offer.text)),
        )

    def _other_reading(self, view: View, grouping: Grouping) -> Alternative:
        """Read another grouping. Its numbers are parted by spaces, and it has no text if it makes no sense."""
        margins = (
            region.grown(thresholds.LEAST_MARGIN * region.height, thresholds.TOP_MARGIN * region.height)
            for region in grouping.regions
        )
        texts = [self.recogniser.glance(view.cut(region)).text for region in margins]
        return Alternative(
            " ".join(spelt(text).text for text in texts)
            if all(has_value(text) and OPERATOR not in text for text in texts)
            else "",
            grouping.chance,
        )


def _is_spaced_out(parts: tuple[Region, Region], evidence: Evidence) -> bool:
    """Say whether digits stand apart on both sides of a gap too, which then parts nothing."""
    return len(evidence.text) < 3 or sum(part.width for part in parts) > thresholds.LONE_DIGIT * parts[0].height * len(
        evidence.text
    )


def _is_parted_at_a_mark(whole: str, parts: str) -> bool:
    """A point or a slash between two parts explains the gap that it stands in."""
    return any(whole == parts.replace(" ", mark) for mark in MARKS)


def _between(crop: Region, start: float, end: float) -> Region:
    return crop.between(crop.left + start * crop.width, crop.left + end * crop.width)


def _narrowed(spot: Spot, writing: Region, crop: Region) -> Spot:
    return replace(spot, writing=writing, crop=crop, context=crop.grown(0, 0.1 * writing.height), groupings=())


def _is_shaped_as_a_field(findings: Findings) -> bool:
    """Say whether a picture is small or a strip, and is filled by one line of writing that may be one number."""
    view = findings.view
    if view.height > 300 and view.width < 2.5 * view.height:
        return False
    clear = [region for region in tidied(findings.regions) if region.presence > 0.6]
    # Scraps of the lines above and below are no reason to call a crop a page.
    regions = [region for region in clear if 0.17 < region.y / view.height < 0.83]
    if not regions:
        return not clear or view.height < thresholds.SMALL_CROP_PX
    tallest = max(region.height for region in regions)
    is_one_line = np.ptp([region.y for region in regions]) < thresholds.SAME_LINE * tallest
    has_words = any(
        region.number + region.mark < thresholds.SURELY_A_WORD and region.width > tallest for region in regions
    )
    long_numbers = sum(region.number > 0.5 and region.width > 1.1 * region.height for region in regions)
    return bool(
        tallest > 0.2 * view.height and is_one_line and (len(regions) == 1 or not (has_words or long_numbers > 1))
    )
