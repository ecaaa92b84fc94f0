"""Geometry, with a perfect detector in place of the network."""

import math
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.reader_training.generator.sheet import Item
from inkdigit.reader_training.generator.strokes import path, projected, rectangle
from inkdigit.reader_training.page_samples import target_maps
from inkdigit.reading.detection.checking import checked
from inkdigit.reading.detection.cores import chances, regions_of
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.layout.spots import arrange

SIDE = 640
_OBLIQUE = cv2.getPerspectiveTransform(
    np.float32([(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)]), np.float32([(70, 20), (600, 70), (630, 620), (10, 570)])
)


def square_on(ink):
    return ink


def oblique(ink):
    return projected(ink, _OBLIQUE)


def curled(ink):
    ink = ink.copy()
    ink[:, 1] += 24 * np.sin(ink[:, 0] / 170)
    return ink


VIEWS = pytest.mark.parametrize("view", [square_on, oblique, curled])


def found(numbers, rules=(), words=(), view=square_on):
    items = [
        Item(view(rectangle(*box)[:4]), kind) for kind, boxes in (("number", numbers), ("word", words)) for box in boxes
    ]
    points = [view(path(np.linspace(rule[:2], rule[2:], 20)))[:, :2] for rule in rules]
    segments = np.array([(*a, *b) for run in points for a, b in pairwise(run)], np.float32).reshape(-1, 4)
    maps = target_maps(items, segments, SIDE).astype(np.float32)[: len(Map)]
    maps[: Map.LOG_HEIGHT] = 12 * maps[: Map.LOG_HEIGHT] - 6
    return Findings(View(np.zeros((SIDE, SIDE), np.uint8)), regions_of(maps, 1), chances(maps[: Map.DOWN + 1]), 1)


def ruling(xs, ys, across=True, down=True):
    return [(xs[0], y, xs[-1], y) for y in ys if across] + [(x, ys[0], x, ys[-1]) for x in xs if down]


def places(spots):
    return [spot.cell and spot.cell[:3] for spot in spots if spot.writing]


def test_regions_have_the_size_of_the_writing():
    (region,) = found([(100, 200, 260, 236)]).regions
    assert (region.x, region.y, region.width, region.height) == pytest.approx((180, 218, 160, 36), abs=1.5)


@VIEWS
def test_numbers_come_in_reading_order(view):
    boxes = [(x + y // 2, y + x % 7, x + y // 2 + 60, y + x % 7 + 26) for y in (100, 220, 340) for x in (0, 150, 330)]
    spots = arrange(found(boxes[::-1], view=view))
    assert [spot.line for spot in spots] == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    for spot, box in zip(spots, boxes, strict=True):
        assert spot.crop.covers(Region(*view(rectangle(*box)[:4])[:, :2].mean(0), 1, 1))


@VIEWS
@pytest.mark.parametrize(("across", "down"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_table_of_any_ruling_gives_each_value_its_row_and_column(view, across, down):
    xs, ys = range(40, 601, 112), range(80, 531, 45)
    cells = [(row, column) for row in range(10) for column in range(5) if (row, column) not in ((2, 1), (6, 4))]
    boxes = [(xs[column] + 20, ys[row] + 10, xs[column] + 50 + 9 * (row % 4), ys[row] + 34) for row, column in cells]
    spots = arrange(found(boxes, ruling(xs, ys, across, down), view=view))
    assert places(spots) == [(1, row + 1, column + 1) for row, column in cells]
    assert [spot.cell[1:3] for spot in spots if not spot.writing] == [(3, 2), (7, 5)]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32), st.booleans())
def test_no_writing_is_lost_or_doubled_however_it_is_strewn(seed, is_ruled):
    rng = np.random.default_rng(seed)
    corners = [(x + rng.integers(20), y + rng.integers(12)) for y in range(30, 600, 50) for x in range(20, 560, 90)]
    boxes = [(x, y, x + rng.integers(14, 45), y + 22) for x, y in corners if rng.random() < 0.4]
    spots = [
        spot
        for spot in arrange(found(boxes, ruling(range(10, 600, 90), range(20, 621, 150)) * is_ruled))
        if spot.writing
    ]
    for left, top, right, bottom in boxes:
        assert sum(spot.writing.covers(Region((left + right) / 2, (top + bottom) / 2, 1, 1)) for spot in spots) == 1


def test_a_bill_has_a_row_for_each_line_of_its_tall_body_and_one_for_its_total():
    rules = [*ruling((40, 600), (60, 100, 460, 500)), (340, 60, 340, 460), (470, 60, 470, 500)]
    amounts = [(x, y, x + 50, y + 24) for y in (130, 190) for x in (370, 500)] + [(500, 468, 570, 492)]
    spots = arrange(found(amounts, rules, words=[(60, y, 250, y + 24) for y in (130, 190)]))
    assert places(spots) == [(1, row, column) for row in (2, 3) for column in (1, 2, 3)] + [(1, 4, 3)]


def test_two_tables_are_told_apart():
    rules = ruling((100, 200, 300), (50, 100, 150)) + ruling((100, 200, 300), (400, 450, 500))
    assert places(arrange(found([(120, 60, 160, 90), (220, 410, 260, 440)], rules))) == [(1, 1, 1), (2, 1, 2)]


def test_numbers_that_line_up_by_chance_are_no_table():
    square = [(x, y, x + 70, y + 28) for y in (100, 160) for x in (60, 200)]
    ragged = [
        (x, y, x + 90, y + 28) for y, xs in ((380, (40, 160)), (430, (90, 260, 380)), (480, (20, 210))) for x in xs
    ]
    assert set(places(arrange(found(square + ragged)))) == {None}


def test_a_row_groups_its_digits_as_the_other_rows_do_and_keeps_the_doubt():
    xs, ys = (100, 140, 180, 400), range(100, 301, 40)
    headings = [(x + 8, 70, x + 32, 90) for x in xs[:3]]
    lone = [(x + 11, y + 7, x + 29, y + 33) for y in ys[1:-1] for x in xs[:2]]
    wide = [(220, y + 7, 330, y + 33) for y in ys[:-2]]
    spots = arrange(
        found(
            [(111, 107, 169, 133), *lone, *wide, (220, 267, 238, 293), (300, 267, 330, 293)],
            ruling(xs, (60, *ys)),
            headings,
        )
    )
    assert places(spots) == [(1, row, column) for row in range(1, 7) for column in (1, 2, 3)]
    assert [[len(other.regions) for other in spot.groupings] for spot in spots if spot.groupings] == [[1], [1], [2]]


def test_a_weak_bridge_between_two_numbers_is_a_doubt():
    findings = found([(100, 200, 170, 230), (190, 200, 260, 230), (400, 200, 470, 230)])
    bridge = findings.maps[Map.CORE, 52:56, 35:55]
    np.maximum(bridge, 0.35, out=bridge)
    assert [len(spot.groupings) for spot in arrange(findings)] == [1, 1, 0]


def test_a_number_is_parted_from_the_label_that_it_touches():
    regions = found([(190, 200, 300, 230)], words=[(100, 200, 215, 230)]).regions
    assert sorted(round(region.number) for region in regions) == [0, 1]


def test_overlapping_pieces_are_one_number_and_a_faint_double_is_dropped():
    pieces = [Region(100, 100, 80, 30), Region(160, 101, 70, 30), Region(110, 112, 30, 25, presence=0.4)]
    (spot,) = arrange(checked(replace(found([]), regions=pieces), None))
    assert (spot.writing.left, spot.writing.right) == (60, 195)


@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_view_cuts_upright_and_reports_the_pages_own_pixels(quarters):
    upright = np.random.default_rng(0).integers(0, 255, (60, 100), np.uint8)
    view = View(np.ascontiguousarray(np.rot90(upright, -quarters)), quarters * math.pi / 2)
    region = Region(30, 20, 40, 20)
    x, y, width, height = view.box(region)
    assert np.array_equal(view.cut(region), upright[10:30, 10:50])
    assert np.array_equal(
        np.rot90(view.grey[y : y + height, x : x + width], -view.turn_deg // 90), upright[10:30, 10:50]
    )
    assert view.tilt_deg(replace(region, angle_rad=0.1)) == 5.7
