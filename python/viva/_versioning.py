"""Derives a Python function's version from its code and from what that code refers to."""

import contextlib
import dataclasses
import datetime
import decimal
import dis
import enum
import fractions
import functools
import hashlib
import inspect
import pathlib
import re
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from viva._errors import warn

# Their repr says all that there is to say about them.
_PLAIN = (
    *(
        types.NoneType,
        types.EllipsisType,
        int,
        float,
        complex,
        str,
        bytes,
        range,
        slice,
        np.generic,
        np.dtype,
    ),
    *(
        datetime.date,
        datetime.time,
        datetime.timedelta,
        decimal.Decimal,
        fractions.Fraction,
        pathlib.PurePath,
    ),
)
_MUTABLE = (list, dict, set, bytearray, np.ndarray, types.SimpleNamespace)
_ASSIGNMENTS = {"STORE_GLOBAL", "STORE_DEREF"}
_UNBOUND = "<unbound>"


@dataclasses.dataclass
class _History:
    """The digest of each part as it went into the version, and as the last query left it."""

    counted: dict[str, str] = dataclasses.field(default_factory=dict)
    accepted: dict[str, str] = dataclasses.field(default_factory=dict)


# So that registering a function again, or with another database, keeps its version.
_histories = weakref.WeakKeyDictionary[Callable[..., Any], _History]()


class AutomaticVersion:
    """Changes when the function's code, defaults, captured values or helpers do.

    A capture that the function itself changes, such as a counter or a memo, is its state and not
    its meaning. So what happens to one during a query leaves the version alone.
    """

    def __init__(self, name: str, fn: Callable[..., Any]) -> None:
        self._name = name
        self._fn = fn
        self._warned = False
        keeps = inspect.isfunction(fn)
        self._history = _histories.setdefault(fn, _History()) if keeps else _History()

    def current(self) -> str:
        survey = _Survey(self._fn)
        if survey.opaque and not self._warned:
            self._warned = True
            warn(
                f"{self._name} uses {', '.join(sorted(survey.opaque))}, and VIVA cannot tell "
                "when that changes, so cached results may go stale. Pass version=, and change it "
                "whenever the results would"
            )
        history = self._history
        history.counted = {
            part: history.counted.get(part, digest)
            if history.accepted.get(part) == digest
            else digest
            for part, digest in survey.parts.items()
        }
        history.accepted = {
            part: digest
            for part, digest in history.accepted.items()
            if survey.parts.get(part) == digest
        }
        return _digest(sorted(history.counted.items()))

    def accept_own_changes(self) -> None:
        survey = _Survey(self._fn)
        self._history.accepted = {part: survey.parts[part] for part in survey.state}


class _Survey:
    """The parts of a function as they are now, each under the path of names that leads to it."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.parts: dict[str, str] = {}
        self.state: set[str] = set()
        self.opaque: set[str] = set()
        self._modules = {getattr(f, "__module__", None) for f in (fn, getattr(fn, "func", fn))}
        self._seen: dict[int, object] = {}  # It holds them, so that no id is used twice.
        self._add("", fn, follow=True)

    def _add(
        self, path: str, value: object, *, assigned: bool = False, follow: bool = False
    ) -> None:
        self.parts[path] = _digest(self._describe(path, value, follow))
        if assigned or isinstance(value, _MUTABLE) or dataclasses.is_dataclass(value):
            self.state.add(path)

    def _describe(self, path: str, value: Any, follow: bool = False) -> object:
        if isinstance(value, (*_PLAIN, enum.Enum)):
            return repr(value)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return (
                value.shape,
                str(value.dtype),
                hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
            )
        if isinstance(value, types.CodeType):
            constants = self._describe(path, value.co_consts)
            return (
                value.co_code,
                value.co_exceptiontable,
                value.co_names,
                value.co_freevars,
                constants,
            )
        if isinstance(value, types.ModuleType):
            return value.__name__
        if id(value) in self._seen:
            return "<again>", getattr(value, "__qualname__", type(value).__qualname__)
        self._seen[id(value)] = value
        description = self._describe_holder(path, value, follow)
        if not callable(value):
            del self._seen[id(value)]  # Data is only kept from holding itself.
        return description

    def _describe_holder(self, path: str, value: Any, follow: bool) -> object:
        kind = type(value).__qualname__
        if isinstance(value, list | tuple | bytearray):
            return kind, [self._describe(f"{path}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, set | frozenset):
            return kind, sorted(repr(self._describe(path, item)) for item in value)
        if isinstance(value, Mapping):
            return kind, [
                (self._describe(path, k), self._describe(f"{path}[{k!r}]", v))
                for k, v in list(value.items())
            ]
        if isinstance(value, functools.partial):
            return self._describe(path, value.func, follow), self._describe(
                path, (value.args, value.keywords)
            )
        if isinstance(value, types.MethodType):
            return self._describe(path, value.__func__, follow), self._describe(
                f"{path}.self", value.__self__
            )
        if isinstance(value, property):
            return self._describe(path, value.fget)
        own = follow or getattr(value, "__module__", None) in self._modules
        if own and hasattr(value, "__wrapped__") and not inspect.isfunction(value):
            return self._describe(path, value.__wrapped__, follow)
        if own and inspect.isfunction(value):
            return self._describe_function(path, value)
        if own and inspect.isclass(value):
            members = {
                k: v
                for k, v in vars(value).items()
                if inspect.isfunction(v) or not k.startswith("_")
            }
            code = {
                k: v
                for k, v in members.items()
                if not inspect.isdatadescriptor(v) or isinstance(v, property)
            }
            return self._describe(path, code), self._describe(f"{path}.bases", value.__bases__)
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            owner = getattr(value, "__self__", None)
            return (
                getattr(value, "__module__", None),
                value.__name__,
                self._describe(f"{path}.self", owner),
            )
        described = self._describe(f"{path}.type", type(value), follow)
        if dataclasses.is_dataclass(value):
            fields = {
                field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)
            }
            return described, self._describe(path, fields)
        if isinstance(value, types.SimpleNamespace):
            return self._describe(path, vars(value))
        self.opaque.add(f"{path.lstrip('.') or 'itself'} (a {kind})")
        return described

    def _describe_function(self, path: str, function: types.FunctionType) -> object:
        code = function.__code__
        instructions = list(_instructions(code))
        assigned = {i.argval for i in instructions if i.opname in _ASSIGNMENTS}
        used = {i.argval for i in instructions if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        captures = {name: function.__globals__.get(name, _UNBOUND) for name in sorted(used)}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It may not be bound yet.
                captures[name] = cell.cell_contents
        attributes = sorted({i.argval for i in instructions if i.opname == "LOAD_ATTR"})
        for name, value in captures.items():
            self._add(f"{path}.{name}", value, assigned=name in assigned)
            # A setting kept in a module, as in `config.THRESHOLD`.
            for attribute in attributes if inspect.ismodule(value) else ():
                if isinstance(setting := vars(value).get(attribute), int | float | str | tuple):
                    self._add(f"{path}.{name}.{attribute}", setting)
        for i, default in enumerate(function.__defaults__ or ()):
            self._add(f"{path}.default {i}", default)
        for name, default in (function.__kwdefaults__ or {}).items():
            self._add(f"{path}.{name}", default)
        return self._describe(path, code)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _digest(description: object) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:32]
