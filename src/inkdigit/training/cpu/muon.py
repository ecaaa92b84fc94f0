"""The part of `Muon` that makes each layer's direction nearly orthogonal."""

import numpy as np

from inkdigit.models.optimisers import Muon
from inkdigit.training.cpu.products import plan_product
from inkdigit.training.cpu.program import ArrayView, Floats, Program, blocks, zeros

BLOCK_ROWS = 64  # of a direction, which stay in cache while their part of its Gram matrix is added up
TILE_ROWS = 4


def plan_rounds(program: Program, directions: list[Floats], rounds: int) -> list[Floats]:
    """Plan the Newton-Schulz rounds, and return where the results will be, each lane holding its share of the rows."""
    polynomial = np.array(Muon.POLYNOMIAL, np.float32)
    spares = [zeros(*direction.shape) for direction in directions]
    grams, factors = ([zeros(each.shape[1], each.shape[1]) for each in directions] for _ in range(2))
    program.barrier()
    for number, direction in enumerate(directions):
        program.add(number % program.lanes, normalise, direction, direction.size)
    for _ in range(rounds):
        program.barrier()
        for view, gram in zip(map(ArrayView.of, directions), grams, strict=True):
            for lane, rows in program.shares(len(gram), TILE_ROWS):
                for block in blocks(slice(0, view.shape[0]), BLOCK_ROWS):
                    operands = view.transposed[rows, block], view[block, :]
                    plan_product(program, lane, ArrayView.of(gram[rows]), *operands, add=block.start > 0)
        program.barrier()
        for gram, factor in zip(grams, factors, strict=True):
            for lane, rows in program.shares(len(gram), TILE_ROWS):
                plan_product(program, lane, ArrayView.of(factor[rows]), ArrayView.of(gram[rows]), ArrayView.of(gram))
                program.add(lane, finish_polynomial, factor, gram, polynomial, rows.start, rows.stop, len(gram))
        program.barrier()
        for view, spare, factor in zip(map(ArrayView.of, directions), spares, factors, strict=True):
            for lane, rows in program.shares(len(spare)):
                plan_product(program, lane, ArrayView.of(spare[rows]), view[rows, :], ArrayView.of(factor))
        directions, spares = spares, directions
    return directions


def nesterov(velocities: Floats, direction: Floats, gradient: Floats, settings: Floats, count: int) -> None:
    """Add `gradient` to the velocities, and set the direction that looks one step ahead."""
    momentum = settings[2]
    for at in range(count):
        velocities[at] = momentum * velocities[at] + gradient[at]
        direction[at] = momentum * velocities[at] + gradient[at]


def normalise(values: Floats, count: int) -> None:
    """Scale `values` to norm 1."""
    squares = np.float32(0)
    for at in range(count):
        squares += values[at] * values[at]
    factor = np.float32(1 / (np.sqrt(squares) + 1e-15))
    for at in range(count):
        values[at] *= factor


def finish_polynomial(square: Floats, gram: Floats, polynomial: Floats, first: int, stop: int, width: int) -> None:
    """Turn rows `first` up to `stop` of `square`, which is A A, into those of `a + b A + c A A`."""
    a, b, c = polynomial[0], polynomial[1], polynomial[2]
    for at in range(first * width, stop * width):
        square[at] = b * gram[at] + c * square[at]
    for row in range(first, stop):
        square[row * width + row] += a
