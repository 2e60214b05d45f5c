"""Walks all that a function can reach, and hashes it in parts.

The digests are stored as versions of cached results. So a change to what `_describe` gives, or to
a part's name, makes users compute those results again.
"""

import collections
import concurrent.futures
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import importlib
import importlib.util
import inspect
import io
import itertools
import logging
import os
import pathlib
import re
import struct
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from viva._versioning import content
from viva._versioning.bytecode import Import, References, references_of
from viva._versioning.modules import files_of, origin_of
from viva._versioning.watches import Watches

# Their repr says all that there is to say about them.
_PLAIN = (
    *(types.NoneType, types.EllipsisType, int, float, complex, str, bytes, range, slice),
    *(np.generic, np.dtype, datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, fractions.Fraction, pathlib.PurePath),
)
_SCALARS = {types.NoneType, bool, int, float, str, bytes}
_CONTAINERS = {list, tuple, bytearray, set, frozenset, dict}
# Their state has no bearing on a function's result.
_INERT = (
    *(type(threading.Lock()), type(threading.RLock())),
    *(logging.Logger, concurrent.futures.Executor),
)
# Code that uses these can reach anything.
_DYNAMIC_BUILTINS = {"eval", "exec", "globals", "__import__"}
# What abc, enum, typing and namedtuple keep in a class.
_CLASS_MACHINERY = re.compile(r"_.*_|_abc_impl|_fields|_field_defaults|_is_(runtime_)?protocol")
_UNBOUND = "<unbound>"
_OPAQUE = "?"
# A container of so many items is data: its description is kept, and its texts are no paths.
_BULK = 256
_LONGEST_PATH = 1024


@dataclasses.dataclass(frozen=True, repr=False)
class _Described:
    """Bulk data with its description, which holds for as long as the watches do."""

    value: object  # So that its id is not used again.
    text: str
    watches: Watches

    def __repr__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True)
class _Place:
    """What is known of the holders of the value at hand."""

    is_state: bool = False
    may_name_files: bool = True
    is_copy: bool = False  # A holder made it for pickling, so nothing else can change it.


class Survey:
    """The parts of a function as they are now, each under the path of names that leads to it."""

    def __init__(self, fn: Callable[..., Any], earlier: "Survey | None" = None) -> None:
        self.parts: dict[str, str] = {}
        self.state: set[str] = set()  # The parts that the function might change itself.
        self.files: set[str] = set()  # The parts that are files.
        self.opaque: set[str] = set()  # In words, what cannot be hashed.
        self.watches = Watches()  # While they hold, another survey would find the same.

        self._modules = {getattr(f, "__module__", None) for f in (fn, getattr(fn, "func", fn))}
        self._seen: dict[int, object] = {}  # It holds them, so that no id is used twice.
        self._order: dict[int, int] = {}
        self._place = _Place()
        self._pending: collections.deque[tuple[str, object, _Place]] = collections.deque()
        self._paths: dict[str, _Place] = {}
        self._writes_files = False
        self._modules_met: set[str] = set()
        self._objects_met = 0  # Of anything but plain data.
        self._opaque_met = 0
        self._bulk: dict[int, _Described] = {}
        self._earlier_bulk: dict[int, _Described] = earlier._bulk if earlier else {}
        self._serials: dict[int, tuple[object, int]] = {}
        self._earlier_serials: dict[int, tuple[object, int]] = earlier._serials if earlier else {}
        self._next_serial: Iterator[int] = earlier._next_serial if earlier else itertools.count()

        self._add("", fn, follow=True)
        while self._pending:
            path, value, self._place = self._pending.popleft()
            if not (inspect.isclass(value) and id(value) in self._seen):
                self._add(path, value)
        self._add_files()
        self._earlier_bulk, self._earlier_serials = {}, {}

    @staticmethod
    def is_opaque(digest: str) -> bool:
        """Whether the part holds something that is known only by its identity."""
        return digest.startswith(_OPAQUE)

    def _add(
        self, path: str, value: object, *, assigned: bool = False, follow: bool = False
    ) -> None:
        is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
        is_state = assigned or self._place.is_state or not (is_code or isinstance(value, _PLAIN))
        opaque_before = self._opaque_met
        with self._within(is_state=is_state):
            try:
                description = self._describe(path, value, follow)
            except Exception:  # noqa: BLE001 - users' objects may raise anything, or nest too deep.
                description = self._describe_opaque(path, value)
            self._put(path, description, is_opaque=self._opaque_met > opaque_before)
        self._opaque_met = opaque_before

    def _add_later(self, path: str, value: object) -> None:
        """For what the description of a value leaves out. A class that is met anyway is skipped."""
        self._objects_met += 1
        self._pending.append((path, value, self._place))

    def _put(self, path: str, description: object, *, is_opaque: bool = False) -> None:
        digest = _OPAQUE * is_opaque + content.digest_of(description)
        while self.parts.setdefault(path, digest) != digest:
            path += "'"
        if self._place.is_state:
            self.state.add(path)

    @contextlib.contextmanager
    def _within(self, **changes: bool) -> Iterator[None]:
        outer = self._place
        self._place = dataclasses.replace(outer, **changes)
        try:
            yield
        finally:
            self._place = outer

    @property
    def _data_watches(self) -> Watches:
        return Watches() if self._place.is_copy else self.watches

    def _describe(self, path: str, value: Any, follow: bool = False) -> object:
        if isinstance(value, (*_PLAIN, enum.Enum)):
            if isinstance(value, str | pathlib.PurePath):
                self._note_paths([str(value)])
            self._add_subclass(path, value)
            return repr(value)
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if np.ma.isMaskedArray(value):
                self._add_later(f"{path}.mask", self.watches.same(lambda: np.ma.getmask(value)))
            return self._describe_bulk(
                value, lambda: content.describe_array(value, self._data_watches)
            )
        if content.is_tensor(value):
            self._add_origin("torch")
            return self._describe_bulk(
                value, lambda: content.describe_tensor(value, self._data_watches)
            )
        if isinstance(value, types.CodeType):
            with self._within(may_name_files=False):
                constants = self._describe(path, value.co_consts)
            code = value.co_code, value.co_exceptiontable
            return *code, value.co_names, value.co_freevars, constants
        if isinstance(value, types.ModuleType):
            self._add_module(path, value, [()])
            return value.__name__
        if id(value) in self._seen:
            self._objects_met += 1
            name = getattr(value, "__qualname__", type(value).__qualname__)
            return "<again>", self._order.get(id(value), name)
        self._seen[id(value)] = value
        try:
            if type(value) in _CONTAINERS and len(value) >= _BULK:
                return self._describe_bulk(value, lambda: self._describe_container(path, value))
            if isinstance(value, (*_CONTAINERS, Mapping)):
                return self._describe_container(path, value)
            self._objects_met += 1
            return self._describe_holder(path, value, follow)
        finally:
            if not callable(value) and id(value) not in self._order:
                del self._seen[id(value)]  # Data is only kept from holding itself.

    def _describe_bulk(self, value: object, describe: Callable[[], object]) -> object:
        """Plain data that an earlier survey described is not hashed again until it changes."""
        if self._place.is_copy:
            return describe()
        if described := self._bulk.get(id(value)):
            return described
        described, objects_before = self._earlier_bulk.get(id(value)), self._objects_met
        if not (described and described.watches.hold()):
            outer, self.watches = self.watches, Watches()
            try:
                with self._within(may_name_files=False):
                    described = _Described(value, ascii(describe()), self.watches)
            finally:
                self.watches = outer
        self.watches.extend(described.watches)
        if self._objects_met == objects_before:
            self._bulk[id(value)] = described
        return described

    def _describe_container(self, path: str, value: Any) -> object:
        kind = type(value).__qualname__
        self._add_subclass(path, value)
        if isinstance(value, Mapping):
            if isinstance(value, collections.defaultdict):
                self._add_later(f"{path}.default_factory", value.default_factory)
            return kind, self._describe_entries(path, self._data_watches.entries(value))
        items = value if isinstance(value, tuple | frozenset) else self._data_watches.items(value)
        if isinstance(value, set | frozenset):
            return kind, sorted(repr(self._describe(path, item)) for item in items)
        if len(items) >= _BULK and set(map(type, items)) <= _SCALARS:
            return kind, list(map(repr, items))
        return kind, [self._describe(f"{path}[{i}]", item) for i, item in enumerate(items)]

    def _describe_entries(self, path: str, entries: list[tuple[Any, Any]]) -> object:
        if len(entries) >= _BULK and set(map(type, itertools.chain(*entries))) <= _SCALARS:
            return [(repr(key), repr(item)) for key, item in entries]
        # The repr of other keys may hold an address, which would differ between processes.
        plain = (*_PLAIN, enum.Enum, tuple, type)
        return [
            (
                repr(key) if type(key) in _SCALARS else self._describe(path, key),
                self._describe(f"{path}[{key if isinstance(key, plain) else i!r}]", item),
            )
            for i, (key, item) in enumerate(entries)
        ]

    def _describe_fields(self, path: str, fields: Iterable[tuple[str, object]]) -> object:
        return "dict", self._describe_entries(path, list(fields))

    def _add_subclass(self, path: str, value: object) -> None:
        """A subclass of a plain type or of a container may have methods and attributes too."""
        kind = type(value)
        if kind in _SCALARS or kind in _CONTAINERS or not self._is_own(kind):
            return
        if any(
            self._is_own_code(member) or (name[0] != "_" and not _is_enum_or_field(member))
            for base in filter(self._is_own, kind.__mro__)
            for name, member in vars(base).items()
        ):
            self._add_later(f"{path}.type", kind)
        self._add_attributes(path, value, lambda name: not _CLASS_MACHINERY.fullmatch(name))

    def _add_attributes(self, path: str, value: object, counts: Callable[[str], bool]) -> None:
        attributes = getattr(value, "__dict__", None)
        if attributes is None or attributes is value:
            return
        for name, attribute in self.watches.entries(attributes):
            if counts(name):
                with self._within(is_state=True):
                    self._add_later(f"{path}.{name}", attribute)

    def _describe_holder(self, path: str, value: Any, follow: bool) -> object:
        if isinstance(value, functools.partial):
            function = self._describe(path, value.func, follow)
            return function, self._describe(path, (value.args, value.keywords))
        if isinstance(value, types.MethodType):
            function = self._describe(path, value.__func__, follow)
            with self._within(is_state=True):
                self.state.add(path)
                return function, self._describe(f"{path}.self", value.__self__)
        if isinstance(value, property):
            return self._describe(path, value.fget)
        if isinstance(value, weakref.ref):
            return self._describe(path, value())
        own = follow or self._is_own(value)
        if own and hasattr(value, "__wrapped__") and not inspect.isfunction(value):
            if self._is_own(type(value)):
                self._add_later(f"{path}.type", type(value))
                self._add_attributes(path, value, lambda name: not name.startswith("__"))
            return self._describe(path, value.__wrapped__, follow)
        if own and inspect.isfunction(value):
            with self._within(may_name_files=True, is_copy=False):
                return self._describe_function(path, value)
        if own and inspect.isclass(value):
            with self._within(is_copy=False):
                return self._describe_class(path, value)
        is_routine = inspect.isroutine(value) and hasattr(value, "__name__")
        if inspect.isclass(value) or is_routine or isinstance(value, np.ufunc):
            return self._describe_by_name(path, value)
        described = self._describe(f"{path}.type", type(value), follow)
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value)]
            self._add_attributes(path, value, lambda name: name not in names)
            fields = [(name, self._watch_attribute(value, name)) for name in names]
            return described, self._describe_fields(path, fields)
        if isinstance(value, types.SimpleNamespace):
            return self._describe(path, vars(value))
        if isinstance(value, _INERT) or (isinstance(value, io.IOBase) and _is_output(value)):
            return described
        self._order[id(value)] = len(self._order)
        return described, self._describe_state(path, value)

    def _describe_by_name(self, path: str, value: Any) -> object:
        module = getattr(value, "__module__", None)
        self._add_origin("numpy" if isinstance(value, np.ufunc) and not module else module)
        if value is importlib.import_module:
            self._add_dynamic(path)
        # A function that a library made, as a decorator does, may hold the user's own.
        if inspect.isfunction(value) and "<locals>" in value.__qualname__:
            for name, held in self._closure_of(value).items():
                self._add_later(f"{path}.{name}", held)
        owner = getattr(value, "__self__", None)
        if inspect.ismodule(owner):
            return module, value.__name__, owner.__name__
        if owner is not None:
            self.state.add(path)  # As in `remember = seen.append`.
        return module, value.__name__, self._describe(f"{path}.self", owner)

    def _describe_state(self, path: str, value: Any) -> object:
        """Of an instance: its attributes, or else what it would be pickled as."""
        kind = type(value)
        slots = [
            (name, member)
            for base in kind.__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType)
        ]
        is_all_python = not kind.__itemsize__ and (
            kind.__basicsize__ <= object.__basicsize__ + struct.calcsize("P") * len(slots)
        )
        is_own = self._is_own(kind)
        # A library that says how to pickle a class leaves out its caches and its handles.
        has_own_pickling = not (is_own or _is_torch_module(value)) and any(
            getattr(kind, method) is not getattr(object, method)
            for method in ("__getstate__", "__reduce__", "__reduce_ex__")
        )
        with self._within(may_name_files=self._place.may_name_files and is_own):
            if is_all_python and not has_own_pickling:
                fields = [(name, self._watch_attribute(value, name)) for name, _ in slots]
                if hasattr(value, "__dict__"):
                    attributes = self._data_watches.same(lambda: value.__dict__)
                    fields += self._data_watches.entries(attributes)
                return self._describe_fields(path, fields)
            try:
                reduced = value.__reduce_ex__(4)
            except Exception:  # noqa: BLE001 - each library refuses in its own way.
                return self._describe_opaque(path, value)
            if isinstance(reduced, str):
                return reduced
            if not self._place.is_copy:
                content.watch_pickle(value, self.watches)
            with self._within(is_copy=True):
                pieces = [list(x) if isinstance(x, Iterator) else x for x in reduced]
                return self._describe(path, pieces)

    def _describe_opaque(self, path: str, value: object) -> object:
        self.opaque.add(f"{path.lstrip('.') or 'itself'} (a {type(value).__qualname__})")
        self._opaque_met += 1
        self._objects_met += 1
        if self._place.is_copy:  # It may be made anew each time.
            return type(value).__qualname__
        known = self._earlier_serials.get(id(value)) or (value, next(self._next_serial))
        return self._serials.setdefault(id(value), known)[1]

    def _add_dynamic(self, path: str) -> None:
        self.opaque.add(path.lstrip("."))
        self._put(f"{path} is dynamic", None, is_opaque=True)

    def _describe_class(self, path: str, kind: type) -> object:
        members = {}
        for name, member in self.watches.entries(vars(kind)):
            is_descriptor = inspect.isdatadescriptor(member) and not isinstance(member, property)
            if inspect.isfunction(member) or not (name.startswith("_") or is_descriptor):
                members[name] = member
            elif self._is_own_code(member) or not (
                _CLASS_MACHINERY.fullmatch(name)
                or (is_descriptor and not self._is_own(type(member)))
                or isinstance(member, staticmethod | classmethod)
            ):
                with self._within(is_state=True):
                    self._add_later(f"{path}.{name}", member)
        if self._is_own(type(kind)):
            self._add_later(f"{path}.type", type(kind))
        self._add_origin(kind.__module__)
        self.state.add(path)  # It may keep a counter or a memo in an attribute.
        described = self._describe_fields(path, members.items())
        return described, self._describe(f"{path}.bases", kind.__bases__)

    def _describe_function(self, path: str, function: types.FunctionType) -> object:
        code = self.watches.same(lambda: function.__code__)
        references = references_of(code)
        names = function.__globals__
        captures = {name: self._watch_name(names, name) for name in sorted(references.globals)}
        for name in _DYNAMIC_BUILTINS:
            if captures.get(name) is _UNBOUND:
                self._add_dynamic(f"{path}.{name}()")
        captures |= self._closure_of(function)
        for name, value in captures.items():
            if inspect.ismodule(value):
                self._add_captured_module(f"{path}.{name}", name, value, references)
            else:
                self._add(f"{path}.{name}", value, assigned=name in references.assigned)
            if value is os.getenv and name != "getenv":
                self._add_environment([None])
        defaults = self.watches.same(lambda: function.__defaults__)
        for i, default in enumerate(defaults or ()):
            self._add(f"{path}.default {i}", default)
        keyword_defaults = self.watches.same(lambda: function.__kwdefaults__)
        for name, default in self.watches.entries(keyword_defaults or {}):
            self._add(f"{path}.{name}", default)
        self._add_attributes(path, function, lambda name: not name.startswith("__"))
        self._add_origin(names.get("__name__"))
        self._add_outside_inputs(references, names.get("__package__"))
        return self._describe(path, code)

    def _closure_of(self, function: types.FunctionType) -> dict[str, object]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        held = {name: self.watches.same(functools.partial(_held_by, cell)) for name, cell in cells}
        return {name: value for name, value in held.items() if value is not _UNBOUND}

    def _add_captured_module(
        self, path: str, name: str, module: types.ModuleType, references: References
    ) -> None:
        self._put(path, module.__name__)
        # A setting kept in any module, as in `config.THRESHOLD`.
        for attribute in sorted(references.attributes & vars(module).keys()):
            setting = self._watch_name(vars(module), attribute)
            if isinstance(setting, int | float | str | tuple):
                self._add(f"{path}.{attribute}", setting)
        uses = [dotted[1:] for dotted in references.dotted_names if dotted[0] == name]
        self._add_module(path, module, uses)

    def _add_module(self, path: str, module: types.ModuleType, uses: list[tuple[str, ...]]) -> None:
        """Each use is the attributes that code reads from the module. With none, it may read any."""
        self._objects_met += 1
        self._add_origin(module.__name__)
        names = vars(module)
        is_own = origin_of(module.__name__).is_own
        if is_own and (() in uses or any(use[0] == "__dict__" for use in uses)):
            if id(module) in self._seen:
                return
            self._seen[id(module)] = module
            uses = [(name,) for name in self.watches.items(names) if not name.startswith("__")]
        for name in sorted({use[0] for use in uses if use}):
            value, inner = self._watch_name(names, name), f"{path}.{name}"
            if inspect.ismodule(value):
                if is_own:
                    self._put(inner, value.__name__)
                self._add_module(inner, value, [use[1:] for use in uses if use[:1] == (name,)])
            elif value is sys.modules:
                self._add_dynamic(inner)
            elif inner not in self.parts and (
                is_own or value is sys.argv or self._is_own_code(value)
            ):
                self._add_later(inner, names.get("__getattr__") if value is _UNBOUND else value)

    def _add_outside_inputs(self, references: References, package: str | None) -> None:
        self._writes_files |= references.writes_files
        self._note_paths(references.strings)
        self._add_environment(references.environment)
        for statement in sorted(references.imports):
            self._add_import(statement, package, references.attributes)

    def _add_import(self, statement: Import, package: str | None, attributes: set[str]) -> None:
        """An import within a function may not have run yet, and a survey must not run it."""
        try:
            target = importlib.util.resolve_name(statement.module, package)
        except ImportError:
            return
        self._add_origin(target)
        if not origin_of(target).is_own:
            return
        targets = [target, *(f"{target}.{name}" for name in statement.names)]
        for name, file in dict(itertools.chain(*map(files_of, targets))).items():
            if file and file.endswith(".py") and f"source {name}" not in self.parts:
                self._put(f"source {name}", content.describe_file(file, self.watches))
                self.files.add(f"source {name}")
                code = compile(pathlib.Path(file).read_bytes(), file, "exec", dont_inherit=True)
                parent = name if file.endswith("__init__.py") else name.rpartition(".")[0]
                self._add_outside_inputs(references_of(code), parent)
            if module := self._watch_name(sys.modules, name, None):
                used = (attributes | set(statement.names)) & vars(module).keys()
                with self._within(is_state=True):  # The function may be the one to load it.
                    self._add_module(f"import {name}", module, [(x,) for x in used])

    def _add_environment(self, names: Iterable[str | None]) -> None:
        for name in names:
            if name is None:
                with self._within(is_state=True):  # Importing a library may set a variable.
                    self._put("environment", self.watches.equal(lambda: sorted(os.environ.items())))
            else:
                self._put(f"${name}", self.watches.equal(functools.partial(os.environ.get, name)))

    def _add_origin(self, module: object) -> None:
        """An installed package counts by its version, and the user's compiled module by content."""
        self._objects_met += 1
        if not isinstance(module, str) or module in self._modules_met:
            return
        self._modules_met.add(module)
        origin = origin_of(module)
        if origin.package:
            self._put(f"package {origin.package}", origin.version)
        for name, file in files_of(module) if origin.is_own else ():
            if file and file.endswith((".so", ".pyd")):
                self._put(f"binary {name}", content.describe_file(file, self.watches))

    def _note_paths(self, texts: Iterable[str]) -> None:
        if self._place.may_name_files:
            for text in texts:
                if len(text) <= _LONGEST_PATH and "\n" not in text:
                    self._paths.setdefault(text, self._place)

    def _add_files(self) -> None:
        # As in `FOLDER / "model.pt"`, and `Path(__file__).parent / "model.pt"`.
        if weights := list(filter(content.is_weights, self._paths)):
            folders = [os.path.dirname(x) if x.endswith(".py") else x for x in self._paths]
            for folder, name in itertools.product(filter(os.path.isdir, folders), weights):
                self._paths.setdefault(os.path.join(folder, name), self._paths[name])
        for text, place in self._paths.items():
            self._place = place
            with contextlib.suppress(OSError):  # The function cannot read it either.
                for file in content.files_at(text, self.watches):
                    # Other files that such code names may be its logs, which always change.
                    if content.is_weights(file) or not self._writes_files:
                        self._put(f"file {file}", content.describe_file(file, self.watches))
                        self.files.add(f"file {file}")

    def _is_own(self, value: object) -> bool:
        module = getattr(value, "__module__", None)
        if module in self._modules:
            return True
        modules = [module]
        if inspect.isfunction(value):
            modules.append(value.__globals__.get("__name__", "__main__"))
        return any(isinstance(name, str) and origin_of(name).is_own for name in modules)

    def _is_own_code(self, value: object) -> bool:
        function = value.fget if isinstance(value, property) else value
        function = getattr(function, "__func__", function) if inspect.isroutine(value) else function
        return (inspect.isfunction(function) or inspect.isclass(function)) and self._is_own(
            function
        )

    def _watch_name(self, names: Mapping[str, Any], name: str, absent: object = _UNBOUND) -> Any:
        return self.watches.same(lambda: names.get(name, absent))

    def _watch_attribute(self, value: object, name: str) -> object:
        return self._data_watches.same(lambda: getattr(value, name, None))


def _held_by(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


def _is_enum_or_field(member: object) -> bool:
    return isinstance(member, enum.Enum) or inspect.isdatadescriptor(member)


def _is_output(stream: io.IOBase) -> bool:
    return stream in (sys.stdout, sys.stderr) or stream.closed or not stream.readable()


def _is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)
