from umidge.kernels import Ints
from umidge.kernels.frame import Frame, end_tap, first_tap
from umidge.kernels.rescale import Scale, rescale
from umidge.kernels.tile import Matrix, excess, gather, sum_listed


def convolve(
    x: Ints,
    y: Ints,
    frame: Frame,
    matrix: Matrix,
    scale: Scale,
    batch: int,
    marks: Ints,
    tally: Ints,
    skips_blanks: int,
    blank: Ints,
) -> None:
    """Lists the strip of image under `batch` neighbouring windows once, column by column, so that each window
    is one stretch of the list. The weights' rows are in that order too. `blank` is the result of no input."""
    column_bytes = frame.rows * frame.channels * matrix.pitch
    out = 0
    for row in range(frame.out_height):
        top = row * frame.stride_y - frame.top
        first = first_tap(top, frame.rows, frame.dilation_y, frame.overhangs_y)
        end = end_tap(top, frame.height, frame.rows, frame.dilation_y, frame.overhangs_y)
        for leading in range(0, frame.out_width, batch):
            windows = min(batch, frame.out_width - leading) if frame.out_width % batch else batch
            left = leading * frame.stride_x - frame.left
            tally[0] = 0
            tally[1] = 0
            for column in range((windows - 1) * frame.stride_x + frame.columns):
                at = left + column * frame.dilation_x
                if not frame.overhangs_x or 0 <= at < frame.width:
                    corner = (top * frame.width + at) * frame.channels
                    gather_column(x, corner, first, end, column * column_bytes, frame, matrix, tally)
                if batch > 1:
                    marks[2 * column + 2] = tally[0]
                    marks[2 * column + 3] = tally[1]
            if batch == 1:
                finish(y, out, matrix, scale, 0, tally[0], tally[1], 0, skips_blanks, blank)
                out += matrix.outputs
            else:
                marks[0] = 0
                marks[1] = 0
                for window in range(windows):
                    start = marks[2 * window * frame.stride_x]
                    stop = marks[2 * (window * frame.stride_x + frame.columns)]
                    before = marks[2 * window * frame.stride_x + 1]
                    total = marks[2 * (window * frame.stride_x + frame.columns) + 1] - before
                    origin = window * (-frame.stride_x * column_bytes)
                    finish(y, out, matrix, scale, start, stop, total, origin, skips_blanks, blank)
                    out += matrix.outputs


def gather_column(
    x: Ints, corner: int, first: int, end: int, offset: int, frame: Frame, matrix: Matrix, tally: Ints
) -> None:
    for tap in range(first, end):
        start = corner + tap * (frame.dilation_y * frame.width * frame.channels)
        gather(matrix, x, start, frame.channels, offset + tap * (frame.channels * matrix.pitch), tally)


def finish(
    y: Ints,
    out: int,
    matrix: Matrix,
    scale: Scale,
    start: int,
    stop: int,
    total: int,
    origin: int,
    skips_blanks: int,
    blank: Ints,
) -> None:
    if skips_blanks and start == stop:
        for output in range(matrix.outputs):
            y[out + output] = blank[output]
    else:
        extra = excess(matrix, total)
        sum_listed(matrix, start, stop, origin)
        for output in range(matrix.outputs):
            y[out + output] = rescale(matrix.sums[output] - extra, scale, output)
