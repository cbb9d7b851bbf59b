"""The same loop nest as MLIR and as C, from a few lines in Python's syntax. All is `f64`."""

import ast
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

_TEXT = (Path(__file__).parent / "workloads" / "nests.txt").read_text()
NESTS: dict[str, Any] = {each.name: each for each in ast.parse(_TEXT).body}  # pyright: ignore
_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("+", "addf"),
    ast.Sub: ("-", "subf"),
    ast.Mult: ("*", "mulf"),
    ast.Div: ("/", "divf"),
}
_CHOICES = {"min": ("<", "olt"), "max": (">", "ogt")}


class Nest:
    """With `symbolic`, the MLIR has dynamic shapes, and takes `N` as its last argument."""

    def __init__(self, name: str, size: int | None = None, symbolic: bool = False) -> None:
        self._function = function = NESTS[name]
        self.size, self._symbolic = size or function.args.defaults[0].value, symbolic
        self._extents = {each.arg: each.annotation.elts for each in function.args.args[:-1]}
        self.shapes = {name: [*map(self._number, x)] for name, x in self._extents.items()}
        stored = (x for x in ast.walk(function) if isinstance(x, ast.Assign))
        self._scalars = sorted(
            {x.id for each in stored for x in each.targets if isinstance(x, ast.Name)}
        )
        self._numbers = count()

    def _number(self, extent: Any) -> int:
        match extent:
            case ast.BinOp(left, ast.Add(), right):
                return self._number(left) + self._number(right)
            case _:
                return self.size if isinstance(extent, ast.Name) else extent.value

    def c(self) -> str:
        arrays = (
            f"double {name}[restrict {']['.join(map(str, shape))}]"
            for name, shape in self.shapes.items()
        )
        head = [f"#include <math.h>\n#define N {self.size}\nvoid entry({', '.join(arrays)}) {{"]
        scalars = [f"double {name};" for name in self._scalars]
        return "\n".join([*head, *scalars, *map(self._c, self._function.body), "}"])

    def _c(self, node: Any) -> str:
        match node:
            case ast.For(target=ast.Name(name), body=body):
                first, stop = map(ast.unparse, _range(node))
                inside = "\n".join(map(self._c, body))
                return f"for (long {name} = {first}; {name} < {stop}; {name}++) {{\n{inside}\n}}"
            case ast.Assign() | ast.AugAssign():
                return "{} = {};".format(*map(self._c, _assignment(node)))
            case ast.BinOp(left, op, right):
                return f"({self._c(left)} {_OPERATORS[type(op)][0]} {self._c(right)})"
            case ast.Call(ast.Name(name), [left, right]):
                a, b = self._c(left), self._c(right)
                return f"({a} {_CHOICES[name][0]} {b} ? {a} : {b})"
            case ast.Call(ast.Name(name), [operand]):
                return f"{name}({self._c(operand)})"
            case ast.Subscript(ast.Name(name)):
                return name + "".join(f"[{ast.unparse(each)}]" for each in _subscripts(node))
            case _:
                return ast.unparse(node)

    def mlir(self) -> str:
        arguments = [f"%{name}: {self._type(name)}" for name in self.shapes]
        lines = [f"func.func @entry({', '.join(arguments + ['%N: index'] * self._symbolic)}) {{"]
        lines += (f"%{name} = memref.alloca() : memref<f64>" for name in self._scalars)
        lines += (line for each in self._function.body for line in self._statement(each))
        return "\n".join([*lines, "return", "}"])

    def _type(self, name: str) -> str:
        sizes = (
            "?" if self._symbolic and not isinstance(extent, ast.Constant) else self._number(extent)
            for extent in self._extents.get(name, ())
        )
        return f"memref<{''.join(f'{size}x' for size in sizes)}f64>"

    def _map(self, indices: list[Any]) -> tuple[str, str, list[str]]:
        """The text of some indices in a subscript, and in a map, and the counters in them."""
        names = {x.id for each in indices for x in ast.walk(each) if isinstance(x, ast.Name)}
        text = ", ".join(map(ast.unparse, indices))
        text = text if self._symbolic else text.replace("N", str(self.size))
        inline = re.sub(r"[a-z]+", r"%\g<0>", text).replace("N", "symbol(%N)")
        return inline, text, sorted(names - {"N"})

    def _bound(self, index: Any) -> str:
        _, text, counters = self._map([index])
        symbols, operands = "[N]" * ("N" in text), ", ".join(f"%{name}" for name in counters)
        map = f"affine_map<({', '.join(counters)}){symbols} -> ({text})>"
        return f"{map}({operands}){symbols.replace('N', '%N')}"

    def _place(self, node: Any) -> str:
        name = node.id if isinstance(node, ast.Name) else node.value.id
        return f"%{name}[{self._map(_subscripts(node))[0]}] : {self._type(name)}"

    def _statement(self, node: Any) -> Iterator[str]:
        if isinstance(node, ast.For):
            first, stop = map(self._bound, _range(node))
            yield f"affine.for %{ast.unparse(node.target)} = {first} to {stop} {{"
            yield from (line for each in node.body for line in self._statement(each))
            yield "}"
        else:
            (target, source), lines = _assignment(node), list[str]()
            value = self._value(source, lines)
            yield from (*lines, f"affine.store {value}, {self._place(target)}")

    def _value(self, node: Any, lines: list[str]) -> str:
        def define(text: str) -> str:
            lines.append(f"{(name := f'%{next(self._numbers)}')} = {text}")
            return name

        match node:
            case ast.BinOp(left, op, right):
                operands = f"{self._value(left, lines)}, {self._value(right, lines)}"
                return define(f"arith.{_OPERATORS[type(op)][1]} {operands} : f64")
            case ast.Call(ast.Name(name), [left, right]):
                operands = f"{self._value(left, lines)}, {self._value(right, lines)}"
                test = define(f"arith.cmpf {_CHOICES[name][1]}, {operands} : f64")
                return define(f"arith.select {test}, {operands} : f64")
            case ast.Call(ast.Name(name), [operand]):
                return define(f"math.{name} {self._value(operand, lines)} : f64")
            case ast.Constant(number):
                return define(f"arith.constant {number!r} : f64")
            case _:
                return define(f"affine.load {self._place(node)}")


def _range(loop: Any) -> list[Any]:
    return [ast.Constant(0), *loop.iter.args][-2:]


def _assignment(node: Any) -> tuple[Any, Any]:
    if isinstance(node, ast.Assign):
        return node.targets[0], node.value
    return node.target, ast.BinOp(node.target, node.op, node.value)


def _subscripts(node: Any) -> list[Any]:
    if isinstance(node, ast.Name):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
