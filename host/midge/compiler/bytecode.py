"""A program as the source of one Python generator, which runs on any port."""

from collections.abc import Iterator

from midge.compiler.specialise import Specialiser, Target
from midge.compiler.tree import Assign, Binary, Block, Expr, For, If, Load, Store, Var, While
from midge.planner import Program

_TARGET = Target(unrolling=40, is_cheap=lambda value: True)


def generator_source(program: Program, name: str) -> str:
    """Each `next` of the generator runs the program once, and yields its result."""
    arrays = {buffer: f"a{index}" for index, buffer in enumerate(program.buffers)}
    lines: list[str] = []
    result = "0"
    for call in program.calls:
        specialiser = Specialiser(_TARGET)
        value = specialiser.as_number(specialiser.call(call.kernel, *call.arguments))
        writer = _Writer({base: arrays[buffer] for buffer, base in specialiser.bases.items()})
        lines += writer.block(specialiser.block, 2)
        result = writer.expr(value or 0)
    return "\n".join(
        [f"def {name}({', '.join(arrays.values())}):", " while True:", *lines, f"  yield {result}\n"]
    )


class _Writer:
    def __init__(self, names: dict[Var, str]) -> None:
        self.names = names

    def block(self, block: Block, depth: int) -> Iterator[str]:
        indent = " " * depth
        if not block:
            yield f"{indent}pass"
        for statement in block:
            match statement:
                case Assign(target, value) | Store(target, value):
                    yield f"{indent}{self.expr(target)} = {self.expr(value)}"
                case If(condition, body, otherwise):
                    yield f"{indent}if {self.condition(condition)}:"
                    yield from self.block(body, depth + 1)
                    if otherwise:
                        yield f"{indent}else:"
                        yield from self.block(otherwise, depth + 1)
                case While(condition, body):
                    yield f"{indent}while {self.condition(condition)}:"
                    yield from self.block(body, depth + 1)
                case For(counter, start, stop, step, body):
                    yield f"{indent}for {self.expr(counter)} in range({self.expr(start)}, {self.expr(stop)}, {step}):"
                    yield from self.block(body, depth + 1)

    def condition(self, condition: Expr) -> str:
        if isinstance(condition, Binary) and condition.right == 0 and condition.op in ("!=", "=="):
            return "not " * (condition.op == "==") + self.expr(condition.left)
        return self.expr(condition)

    def expr(self, expr: Expr) -> str:
        match expr:
            case Var():
                return self.names.setdefault(expr, f"v{len(self.names)}")
            case Binary(op, left, right):
                return f"({self.expr(left)} {op} {self.expr(right)})"
            case Load(base, _, index):
                return f"{self.expr(base)}[{self.expr(index)}]"
        return str(expr)
