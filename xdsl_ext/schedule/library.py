"""Named sequences in other files, which give a body to those that a schedule only declares."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Operation, Region

from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.marks import CONSUMED
from xdsl_ext.dialects.transform.named import NamedSequenceOp, find_sequence
from xdsl_ext.driver.reading import parse_unverified, read_text
from xdsl_ext.schedule.failures import DefiniteFailure


def sequences_in(module: Operation) -> Iterator[NamedSequenceOp]:
    return (op for op in module.walk() if isinstance(op, NamedSequenceOp))


def read_module(context: Context, path: str) -> ModuleOp:
    verify(module := parse_unverified(context, read_text(path), path))
    return module


class Library:
    """The public sequences, with a body, of some files."""

    def __init__(self) -> None:
        self.definitions: dict[str, NamedSequenceOp] = {}

    def load(self, context: Context, path: str) -> None:
        """Add a file, or each `.mlir` file of a directory."""
        for file in sorted(Path(path).glob("*.mlir")) if Path(path).is_dir() else [path]:
            self.add(sequences_in(read_module(context, str(file))))

    def add(self, sequences: Iterable[NamedSequenceOp]) -> None:
        for sequence in sequences:
            is_private = sequence.sym_visibility and sequence.sym_visibility.data == "private"
            if is_private or not sequence.body.blocks:
                continue
            name = sequence.sym_name.data
            if (first := self.definitions.setdefault(name, sequence)) is not sequence:
                found = error(sequence, f"doubly defined symbol @{name}")
                raise DefiniteFailure(found.note(first, "previously defined here"))

    def definition_of(self, sequence: NamedSequenceOp) -> NamedSequenceOp | None:
        """The sequence itself if it has a body, or else the one that it declares."""
        if sequence.body.blocks:
            return sequence
        if (definition := self.definitions.get(sequence.sym_name.data)) is not None:
            _check_agreement(sequence, definition)
        return definition

    def body_of(self, user: Operation, name: SymbolRefAttr, role: str = "symbol") -> Region:
        """The body of the sequence that `user` refers to by this name."""
        sequence = find_sequence(user, name)
        if (definition := sequence and self.definition_of(sequence)) is None:
            raise DefiniteFailure(error(user, f"unresolved external {role} {name}"))
        return definition.body


def _check_agreement(declaration: NamedSequenceOp, definition: NamedSequenceOp) -> None:
    problems = [
        f"mismatching consumption annotations for argument #{index}"
        for index in range(len(declaration.inputs))
        if declaration.is_marked(index, CONSUMED) != definition.consumes(index)
    ]
    if declaration.function_type != definition.function_type:
        problems = [f"a mismatching signature ('{definition.function_type}')"]
    if problems:
        found = error(declaration, f"external definition has {problems[0]}")
        raise DefiniteFailure(found.note(definition, "defined here"))
