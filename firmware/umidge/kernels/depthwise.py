from umidge.kernels import Ints, unrolled
from umidge.kernels.frame import Frame
from umidge.kernels.rescale import Scale, rescale_biased


class Plane:
    """One channel with its padding, and the few numbers that stay in registers while a window slides on it."""

    values: Ints
    height: int
    width: int
    group: int  # neighbouring outputs summed together, so that each value and weight is loaded once for all
    sums: Ints
    taps: Ints


def depthwise(
    x: Ints, y: Ints, frame: Frame, outputs: int, weights: Ints, zero: int, scale: Scale, plane: Plane
) -> None:
    """The zero point is part of the bias. `y` may be `x` if their channels match, as each is copied out first."""
    for index in range(plane.height * plane.width):
        plane.values[index] = zero
    copies = outputs // frame.channels
    for channel in range(frame.channels):
        copy_channel(x, channel, frame, plane)
        for copy in range(copies):
            output = channel * copies + copy
            for row in range(frame.out_height):
                filter_row(y, row, output, frame, outputs, weights, scale, plane)


def copy_channel(x: Ints, channel: int, frame: Frame, plane: Plane) -> None:
    for row in range(frame.height):
        source = row * (frame.width * frame.channels) + channel
        for column in range(frame.width):
            plane.values[(row + frame.top) * plane.width + frame.left + column] = x[source]
            source += frame.channels


def filter_row(
    y: Ints, row: int, output: int, frame: Frame, outputs: int, weights: Ints, scale: Scale, plane: Plane
) -> None:
    for leading in range(0, frame.out_width, plane.group):
        for member in unrolled(plane.group):
            plane.sums[member] = scale.bias[output]
        corner = row * (frame.stride_y * plane.width) + leading * frame.stride_x
        for tap in unrolled(frame.rows):
            start = corner + tap * (frame.dilation_y * plane.width)
            slide(start, weights, (output * frame.rows + tap) * frame.columns, frame, plane)
        out = (row * frame.out_width + leading) * outputs + output
        for member in unrolled(plane.group):
            y[out] = rescale_biased(plane.sums[member], scale, output)
            out += outputs


def slide(start: int, weights: Ints, first: int, frame: Frame, plane: Plane) -> None:
    """Add one row of the window to each of the group's sums."""
    if plane.group == 1:
        for tap in range(frame.columns):
            plane.sums[0] += plane.values[start + tap * frame.dilation_x] * weights[first + tap]
        return
    for tap in unrolled(frame.columns):
        plane.taps[tap] = weights[first + tap]
    for column in unrolled((plane.group - 1) * frame.stride_x + (frame.columns - 1) * frame.dilation_x + 1):
        value = plane.values[start + column]
        for member in unrolled(plane.group):
            for tap in unrolled(frame.columns):
                if member * frame.stride_x + tap * frame.dilation_x == column:
                    plane.sums[member] += value * plane.taps[tap]
