"""How machine code does what `umidge.kernels.tile` does: with addresses, and the machine's own routines."""

from typing import Any

from midge.compiler.machine import Listed, Run
from midge.compiler.specialise import Intrinsic, Specialiser
from midge.compiler.sums import address
from midge.compiler.tree import Expr, Invoke, Load, Store, binary
from midge.planner import View
from umidge.kernels import tile


def _address(specialiser: Specialiser, array: View, index: Expr = 0) -> Expr:
    element = specialiser.element(array, index)
    assert isinstance(element, Load)
    return address(element)


def _list_start(specialiser: Specialiser, matrix: Any) -> Expr:
    return _address(specialiser, matrix.entries)


def _put_entry(specialiser: Specialiser, matrix: Any, place: Expr, value: Expr, offset: Expr) -> Expr:
    specialiser.block += [Store(Load(place, "i", 0), value), Store(Load(place, "i", 1), offset)]
    return binary("+", place, 8)


def _sum_listed(
    specialiser: Specialiser, matrix: Any, start: Expr, stop: Expr, origin: Expr, total: Expr
) -> None:
    _invoke(specialiser, Listed(bool(matrix.wide), matrix.outputs), matrix, start, stop, origin, total)


def _sum_run(specialiser: Specialiser, matrix: Any, x: View, start: Expr, count: Expr, total: Expr) -> None:
    routine = Run(bool(matrix.wide), matrix.outputs, matrix.pitch, x.typecode, matrix.zero)
    first, end = _address(specialiser, x, start), _address(specialiser, x, binary("+", start, count))
    _invoke(specialiser, routine, matrix, first, end, binary("*", start, matrix.pitch), total)


def _invoke(
    specialiser: Specialiser,
    routine: Listed | Run,
    matrix: Any,
    first: Expr,
    end: Expr,
    origin: Expr,
    total: Expr,
) -> None:
    row = binary("+", _address(specialiser, matrix.weights), origin)
    excess = specialiser.call(tile.excess, matrix, total)
    specialiser.block.append(Invoke(routine, (first, end, row, _address(specialiser, matrix.sums), excess)))


OVERRIDES = {
    tile.list_start: Intrinsic(_list_start),
    tile.put_entry: Intrinsic(_put_entry),
    tile.sum_listed: Intrinsic(_sum_listed),
    tile.sum_run: Intrinsic(_sum_run),
}
