"""Geometry, with a perfect detector in place of the network."""

import math

import cv2
import numpy as np
import pytest

from inkdigit.reader_training.generator.sheets import Item
from inkdigit.reader_training.generator.strokes import projected, rectangle
from inkdigit.reader_training.samples import target_maps
from inkdigit.reading.detection.detector import Detector, Findings
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.layout.lines import arrange

SIDE = 640
SQUARE_ON = np.eye(3)
OBLIQUE = cv2.getPerspectiveTransform(
    np.float32([(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)]), np.float32([(90, 20), (600, 80), (630, 620), (10, 560)])
)


class Perfect:
    def __init__(self, numbers, cells=(), view=SQUARE_ON):
        items = [Item(projected(rectangle(*box)[:4], view), True) for box in numbers]
        self.maps = target_maps(items, [projected(rectangle(*box)[:4], view) for box in cells], SIDE).astype(np.float32)
        self.maps[: Map.LOG_HEIGHT] = 16 * self.maps[: Map.LOG_HEIGHT] - 8

    def run(self, batch):
        return [self.maps[None] if batch.shape[-1] == SIDE else np.full((1, len(Map), 24, 24), -8, np.float32)]


def found(*arguments, **settings):
    return Detector(Perfect(*arguments, **settings)).find(View(np.zeros((SIDE, SIDE), np.uint8)))


def test_regions_have_the_size_of_the_writing():
    (region,) = found([(100, 200, 260, 236)]).regions
    assert (region.x, region.y, region.width, region.height) == pytest.approx((180, 218, 160, 36), abs=1.5)


@pytest.mark.parametrize("view", [SQUARE_ON, OBLIQUE])
def test_numbers_come_in_reading_order(view):
    boxes = [(x, y + x % 7, x + 80, y + x % 7 + 28) for y in (100, 160, 220) for x in (40, 200, 480)]
    lines = arrange(found(boxes[::-1], view=view))
    assert [len(line) for line in lines] == [3, 3, 3]
    for spot, box in zip((spot for line in lines for spot in line), boxes, strict=True):
        assert spot.region.covers(Region(*projected(rectangle(*box)[:4], view)[:, :2].mean(0), 1, 1))


@pytest.mark.parametrize("view", [SQUARE_ON, OBLIQUE])
def test_cells_are_numbered_past_spanning_and_empty_ones(view):
    cells = [(60, 60, 580, 120)] + [(x, y, x + 130, y + 60) for y in (120, 180, 240) for x in range(60, 580, 130)]
    lines = arrange(found([(350, 195, 400, 225), (80, 255, 100, 285)], cells, view))
    places = [[(spot.cell.row, spot.cell.column) for spot in line] for line in lines]
    assert places == [[(1, 1)]] + [[(row, column) for column in (1, 2, 3, 4)] for row in (2, 3, 4)]
    assert [spot.cell[1:3] for line in lines for spot in line if not spot.is_empty_cell] == [(3, 3), (4, 1)]


def test_two_tables_are_told_apart():
    cells = [(x, y, x + 100, y + 50) for y in (50, 100, 400, 450) for x in (100, 200)]
    lines = arrange(found([(120, 60, 160, 90), (120, 410, 160, 440)], cells))
    assert [line[0].cell[:2] for line in lines] == [(1, 1), (1, 2), (2, 1), (2, 2)]


def test_squared_paper_is_no_table():
    squares = [(x, y, x + 24, y + 24) for y in range(40, 280, 24) for x in range(40, 400, 24)]
    lines = arrange(found([(x, 100, x + 60, 134) for x in (60, 180, 300)], squares))
    assert [[spot.cell for spot in line] for line in lines] == [[None] * 3]


def test_digits_are_parted_at_the_walls_of_cells():
    cells = [(x, y, x + 40, y + 40) for y in (100, 140) for x in (100, 140, 180)]
    lines = arrange(found([(110, 106, 210, 134), *((x, 146, x + 18, 174) for x in (110, 150, 190))], cells))
    assert [(spot.cell.column, spot.is_empty_cell) for spot in lines[0]] == [(1, False), (2, False), (3, False)]


def test_spaced_digits_join_and_a_narrow_gap_between_numbers_is_a_doubt():
    spaced, close = [(x, 100, x + 20, 130) for x in (100, 142, 186)], [(100, 200, 170, 230), (184, 200, 260, 230)]
    lines = arrange(found([*spaced, *close, (400, 200, 470, 230)]))
    assert [[spot.is_crowded for spot in line] for line in lines] == [[False], [True, True, False]]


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


def test_doubtful_ink_at_the_edge_is_not_joined_to_a_clear_digit():
    thumb, digit = Region(10, 100, 60, 60, presence=0.6, is_cut_off=True), Region(100, 100, 25, 45)
    (line,) = arrange(Findings([thumb, digit], np.zeros((8, 8), bool), 0.25))
    assert [spot.region.presence for spot in line] == [0.6, 1.0]
