"""Smooth activations, and the highway network's gates with the moves in and out of a block's framed maps.

A pixel is `CHANNELS` neighbouring values, and `pixels` lists where each one starts.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from inkdigit.core.jit import share
from inkdigit.models.highway.layers import CHANNELS
from inkdigit.training.cpu.program import Floats, Offsets
from inkdigit.training.cpu.vectors import FLOATS, WIDTH, if_greater, load, splat, store

PLAIN, TFLEARN, HIGHWAY = range(3)
FUNCTIONS = ("elu", "tanh", "sigmoid", "leaky_relu")
ELU, TANH, SIGMOID = range(3)
# Adding this rounds a float32 to a whole number, and leaves that number's exponent field in the lowest bits.
ROUNDER = 1.5 * 2**23 + 127


def _power_of_two(_: Any, rounded: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), WIDTH)
        return builder.bitcast(builder.shl(builder.bitcast(values[0], words), ir.Constant(words, [23] * WIDTH)), FLOATS)

    return rounded(rounded), emit


power_of_two = intrinsic(_power_of_two)  # power_of_two(n + ROUNDER) is 2**n


def exp(value: Any) -> Any:
    """Return e to a vector that is at most 0, to float32's precision."""
    power = if_greater(value, splat(-60.0), value, splat(-60.0)) * splat(1.4426950408889634)
    rounded = power + splat(ROUNDER)
    rest = power - (rounded - splat(ROUNDER))
    # A polynomial fitted to 2**rest from -1/2 to 1/2.
    series = (splat(0.001321867) * rest + splat(0.009671698)) * rest + splat(0.055508930)
    series = ((series * rest + splat(0.240222380)) * rest + splat(0.693146856)) * rest + splat(1.0)
    return series * power_of_two(rounded)


def elu_and_derivative(value: Any) -> tuple[Any, Any]:
    """Return ELU of a vector, and its derivative."""
    zero = splat(0.0)
    derivative = exp(if_greater(value, zero, zero, value))
    return if_greater(zero, value, derivative - splat(1.0), value), derivative


def sigmoid(value: Any) -> Any:
    """Return the logistic function of a vector."""
    zero, one = splat(0.0), splat(1.0)
    small = exp(if_greater(zero, value, value, zero - value))
    return if_greater(value, zero, one, small) / (one + small)


share(exp, elu_and_derivative, sigmoid)


def pointwise(out: Floats, derivatives: Floats, source: Floats, leak: Floats, function: int, count: int) -> None:
    """Set `out` to one of `FUNCTIONS` of `source`, and `derivatives` to its derivative."""
    zero, one, two = splat(0.0), splat(1.0), splat(2.0)
    for at in range(0, count, WIDTH):
        value = load(source, at)
        if function == ELU:
            value, derivative = elu_and_derivative(value)
        elif function == TANH:
            value = two * sigmoid(two * value) - one
            derivative = one - value * value
        elif function == SIGMOID:
            value = sigmoid(value)
            derivative = value * (one - value)
        else:
            derivative = if_greater(value, zero, one, splat(leak[0]))
            value = value * derivative
        store(out, at, value)
        store(derivatives, at, derivative)


def scale(gradient: Floats, derivatives: Floats, count: int) -> None:
    """Multiply `gradient` by `derivatives`."""
    for at in range(0, count, WIDTH):
        store(gradient, at, load(gradient, at) * load(derivatives, at))


def frame(framed: Floats, source: Floats, pixels: Offsets, count: int, channels: int) -> None:
    """Copy pixels into a frame. A lone channel is repeated across them all."""
    for pixel in range(count):
        for column in range(0, CHANNELS, WIDTH):
            value = splat(source[pixel]) if channels == 1 else load(source, pixel * CHANNELS + column)
            store(framed, pixels[pixel] + column, value)


def unframe(out: Floats, framed: Floats, pixels: Offsets, count: int) -> None:
    """Copy pixels out of a frame."""
    for pixel in range(count):
        for column in range(0, CHANNELS, WIDTH):
            store(out, pixel * CHANNELS + column, load(framed, pixels[pixel] + column))


def pool(out: Floats, winners: Floats, framed: Floats, corners: Offsets, windows: int) -> None:
    """Keep the largest of each window's four `corners`, and in `winners` which it was."""
    for window in range(windows):
        for column in range(0, CHANNELS, WIDTH):
            best, winner = load(framed, corners[4 * window] + column), splat(0.0)
            for corner in range(1, 4):
                other = load(framed, corners[4 * window + corner] + column)
                winner = if_greater(other, best, splat(float(corner)), winner)
                best = if_greater(other, best, other, best)
            store(out, window * CHANNELS + column, best)
            store(winners, window * CHANNELS + column, winner)


def pool_back(framed: Floats, gradient: Floats, winners: Floats, corners: Offsets, windows: int) -> None:
    """Give each window's gradient to its winner. Backwards, since a corner past the edge repeats an earlier one."""
    for window in range(windows):
        for column in range(0, CHANNELS, WIDTH):
            passed, winner = load(gradient, window * CHANNELS + column), load(winners, window * CHANNELS + column)
            for corner in range(3, -1, -1):
                gap = winner - splat(float(corner))
                its_part = if_greater(splat(0.5), gap * gap, passed, splat(0.0))
                store(framed, corners[4 * window + corner] + column, its_part)


# fmt: off
def gate(
    out: Floats, transform: Floats, control: Floats, carry: Floats, pixels: Offsets, count: int, mode: int,
    bias: Floats, gate_bias: Floats, gate_scale: Floats,
) -> None:
    """Set `out` to `ELU(transform + bias)`, blended with `carry` by the gate that `control` opens."""
    for pixel in range(count):
        for column in range(0, CHANNELS, WIDTH):
            at = pixels[pixel] + column
            value, _ = elu_and_derivative(load(transform, at) + load(bias, column))
            if mode != PLAIN:
                opening = sigmoid(load(control, at) * load(gate_scale, column) + load(gate_bias, column))
                value = load(carry, at) + opening * (value - load(carry, at))
            store(out, at, value)


def gate_back(
    gradient: Floats, transform: Floats, control: Floats, carry: Floats, pixels: Offsets, count: int, mode: int,
    bias: Floats, gate_bias: Floats, gate_scale: Floats, sums: Floats,
) -> None:
    """Replace `transform` and `control` by their gradients, and in `HIGHWAY` mode `gradient` by that of `carry`.

    The gradients of the bias, the gate's bias and its scale are added to the three rows of `sums`.
    """
    for column in range(0, CHANNELS, WIDTH):
        for_bias = for_gate_bias = for_gate_scale = splat(0.0)
        for pixel in range(count):
            at = pixels[pixel] + column
            value, derivative = elu_and_derivative(load(transform, at) + load(bias, column))
            passed = load(gradient, at)
            if mode == PLAIN:
                for_bias += passed * derivative
                store(transform, at, passed * derivative)
                continue
            controlled = load(control, at)
            opening = sigmoid(controlled * load(gate_scale, column) + load(gate_bias, column))
            opened = passed * opening
            carried = passed - opened
            to_gate = carried * opening * (value - load(carry, at))
            for_bias += opened * derivative
            for_gate_bias += to_gate
            if mode == TFLEARN:  # One convolution is the transform, the control and what is carried.
                for_gate_scale += to_gate * controlled
                store(transform, at, opened * derivative + to_gate * load(gate_scale, column) + carried)
            else:
                store(transform, at, opened * derivative)
                store(control, at, to_gate)
                store(gradient, at, carried)
        store(sums, column, load(sums, column) + for_bias)
        store(sums, CHANNELS + column, load(sums, CHANNELS + column) + for_gate_bias)
        store(sums, 2 * CHANNELS + column, load(sums, 2 * CHANNELS + column) + for_gate_scale)
# fmt: on
