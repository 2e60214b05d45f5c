"""What a piece of code refers to, read from its bytecode."""

import dis
import functools
import itertools
import types
from collections.abc import Iterator
from dataclasses import dataclass, field

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_WRITING_METHODS = {"write", "writelines", "write_text", "write_bytes", "touch", "save", "dump"}
_WRITING_MODES = {"w", "wb", "wt", "a", "ab", "at", "a+", "x", "xb"}


@dataclass(frozen=True, order=True)
class Import:
    module: str  # With a dot in front for each level of a relative import.
    names: tuple[str, ...]  # Those after `from module import`.


@dataclass
class References:
    globals: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)  # Globals, and variables of outer functions.
    attributes: set[str] = field(default_factory=set)
    # Each load of a global or an outer variable, with the attributes that follow it.
    dotted_names: set[tuple[str, ...]] = field(default_factory=set)
    imports: set[Import] = field(default_factory=set)
    environment: set[str | None] = field(default_factory=set)  # None is a name that is computed.
    strings: set[str] = field(default_factory=set)

    @property
    def writes_files(self) -> bool:
        opens = "open" in self.globals | self.attributes
        return bool(self.attributes & _WRITING_METHODS or (opens and self.strings & _WRITING_MODES))


@functools.lru_cache(maxsize=4096)
def references_of(code: types.CodeType) -> References:
    """It takes in nested functions and classes."""
    found = References()
    steps = [step for step in _instructions(code) if step.opname != "EXTENDED_ARG"]
    for i, step in enumerate(steps):
        name, value = step.opname, step.argval
        if name in _GLOBAL_LOADS:
            found.globals.add(value)
        elif name in ("STORE_GLOBAL", "STORE_DEREF"):
            found.assigned.add(value)
        elif name == "LOAD_ATTR":
            found.attributes.add(value)
        elif name == "IMPORT_NAME":
            level, names = steps[i - 2].argval, steps[i - 1].argval
            found.imports.add(Import("." * level + value, names or ()))
        if name in (*_GLOBAL_LOADS, "LOAD_DEREF"):
            rest = (steps[j] for j in range(i + 1, len(steps)))
            attributes = itertools.takewhile(lambda x: x.opname == "LOAD_ATTR", rest)
            found.dotted_names.add((value, *(attribute.argval for attribute in attributes)))
        if name == "LOAD_CONST":
            constants = value if isinstance(value, tuple) else [value]
            found.strings.update(text for text in constants if isinstance(text, str))
        elif name.startswith("LOAD_") and _reads_environment(step):
            found.environment.add(_constant_key(steps[i + 1 : i + 6]))
    return found


def _reads_environment(load: dis.Instruction) -> bool:
    # A global `environ` is a mapping, which is covered like any other.
    is_mapping = load.argval in ("environ", "environb") and load.opname != "LOAD_GLOBAL"
    return is_mapping or load.argval == "getenv"


def _constant_key(following: list[dis.Instruction]) -> str | None:
    """For the instructions of `["KEY"]`, `.get("KEY")` or `("KEY", "default")`."""
    steps = [x for x in following if x.opname != "PUSH_NULL" and x.argval != "get"]
    constants = list(itertools.takewhile(lambda x: x.opname == "LOAD_CONST", steps))
    if not constants or len(constants) == len(steps) or not isinstance(constants[0].argval, str):
        return None
    end = steps[len(constants)]
    return constants[0].argval if end.opname in ("BINARY_SUBSCR", "CALL") else None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)
