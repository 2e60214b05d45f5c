"""Presents a Python function to the engine."""

import collections.abc
import copyreg
import datetime
import functools
import inspect
import itertools
import sys
import traceback
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from viva import _services
from viva._engine import Type
from viva._errors import FunctionError, QueryError
from viva._services import Service
from viva._values import Detection
from viva._versioning import AutomaticVersion

DEFAULT_BATCH_SIZE = 16

_SCALARS: dict[object, Callable[[], Type]] = {
    bool: Type.boolean,
    int: Type.bigint,
    float: Type.double,
    str: Type.text,
    datetime.date: Type.date,
    datetime.datetime: Type.timestamp,
    datetime.timedelta: Type.interval,
}
_LISTS = (list, collections.abc.Sequence)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def _type_named(name: str) -> Type:
    scalars = [make() for make in _SCALARS.values()]
    lists = [Type.list_of(element) for element in (*scalars, Type.detection())]
    return next(known for known in (*scalars, *lists, Type.vector()) if str(known) == name)


# A Definition is pickled for a cluster's workers.
copyreg.pickle(Type, lambda known: (_type_named, (str(known),)))


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type | None
    optional: bool
    default: object  # With None, the adapter fills in Python's default.
    on_device: bool  # An image then comes as a DLPack capsule.


@dataclass(frozen=True)
class Definition:
    """Mirrors FunctionDefinition in C++. `call` takes rows of arguments."""

    version: str
    parameters: list[Parameter]
    returns: Type
    batch_size: int
    cost: float | None
    service: Service | None
    call: Callable[[list[list[Any]]], list[object]]


class PythonFunction:
    """A registered function, which keeps the engine's version of it current."""

    def __init__(
        self,
        name: str,
        fn: Callable[..., Any],
        returns: object,
        version: str | int | None,
        batch: bool | int,
        cost: float | None,
        service: Service | None,
    ) -> None:
        if not callable(fn):
            raise QueryError(f"cannot register {name}: it must be a function, not {fn!r}")
        self._service = service
        self._name = name
        self.fn = fn
        self.batch_size = DEFAULT_BATCH_SIZE if batch is True else int(batch)
        self._cost = cost
        self._returns = self._result_type(returns)
        self._version = AutomaticVersion(name, fn) if version is None else str(version)
        self._registered: str | None = None
        self.was_called = False

    def refresh(self, register: Callable[[str, Definition], None]) -> None:
        """Register the function with the engine, unless its current version is registered."""
        version = self._version if isinstance(self._version, str) else self._version.current()
        if version == self._registered:
            return
        declared = [p for p in _signature(self.fn).parameters.values() if p.kind not in _VARIADIC]
        if not declared and _signature(self.fn).parameters:
            raise QueryError(
                f"cannot register {self._name}: name its parameters, in place of *args"
            )
        parameters = [self._describe(parameter) for parameter in declared]
        call = _Adapter(self.fn, bool(self.batch_size), declared, self._service)
        call.owner = self
        definition = Definition(
            version,
            parameters,
            self._returns,
            self.batch_size or 1,
            self._cost,
            self._service,
            call,
        )
        register(self._name, definition)
        self._registered = version

    @property
    def is_slow_to_refresh(self) -> bool:
        return isinstance(self._version, AutomaticVersion) and self._version.is_slow_to_check

    def accept_own_changes(self) -> None:
        """After a statement: keep what the function changed itself from making a new version."""
        if self.was_called and isinstance(self._version, AutomaticVersion):
            self.was_called = False
            self._version.accept_own_changes()

    def _describe(self, parameter: inspect.Parameter) -> Parameter:
        annotation = _without_none(parameter.annotation)
        if self.batch_size:
            annotation = _element_of(annotation) or annotation
        # The engine is told a plain default, so that calls with and without it share results.
        default = parameter.default if type(parameter.default) in (bool, int, float, str) else None
        sql_type = _SCALARS[annotation]() if _is_scalar(annotation) else None
        is_optional = parameter.default is not parameter.empty
        return Parameter(parameter.name, sql_type, is_optional, default, _takes_tensors(parameter))

    def _result_type(self, returns: object) -> Type:
        if returns is None:
            returns = _signature(self.fn).return_annotation
            if self.batch_size:
                # The annotation is that of the whole batch. An array does not say what it holds.
                whole = _without_none(returns)
                element = _element_of(whole)
                returns = (
                    None if _is_array(whole) else whole if element in (None, Detection) else element
                )
        kind = _without_none(returns)
        element = _without_none(_element_of(kind))
        if _is_array(kind):
            return Type.vector()
        if _is_scalar(kind):
            return _SCALARS[kind]()
        if element is Detection or _is_scalar(element):
            return Type.list_of(Type.detection() if element is Detection else _SCALARS[element]())
        raise QueryError(
            f"cannot tell what {self._name} returns for a row. Annotate it, or pass returns=, "
            "with bool, int, float, str, a list of one of them, list[viva.Detection], or "
            "numpy.ndarray for a vector"
        )


class _Failure(FunctionError):
    refused_for: float | None = None  # Seconds to wait, for the engine; see Refused in C++.


class _Adapter:
    """Calls the function on the engine's rows, where None is an argument that was left out."""

    # Keeps the PythonFunction alive: the engine holds only the adapter, and Connection a weak
    # reference.
    owner: PythonFunction | None = None

    def __init__(
        self,
        fn: Callable[..., Any],
        is_batched: bool,
        parameters: list[inspect.Parameter],
        service: Service | None,
    ) -> None:
        self._fn = fn
        self._service = service
        self._is_batched = is_batched
        self._parameters = parameters
        self._tensors = [i for i, parameter in enumerate(parameters) if _takes_tensors(parameter)]

    def __getstate__(self) -> dict[str, object]:
        """A cluster's worker has no use for the owner."""
        return vars(self) | {"owner": None}

    def __call__(self, rows: list[list[Any]]) -> list[object]:
        if self.owner:
            self.owner.was_called = True
        try:
            for row, i in itertools.product(rows, self._tensors):
                row[i] = _to_tensor(row[i])
            return self._call_batch(rows) if self._is_batched else [self._call(rows[0])]
        except FunctionError:
            raise
        except BaseException as error:  # noqa: BLE001 - nothing may unwind into a worker.
            frames = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if f.filename not in (__file__, _services.__file__)
            ]
            summary = "".join(traceback.format_exception_only(error))
            trace = "".join(traceback.format_list(frames))
            failure = _Failure(
                f"{summary}Traceback (most recent call last):\n{trace}{summary}".rstrip()
            )
            failure.refused_for = _services.refused_for(error) if self._service else None
            raise failure from None

    def _call(self, values: list[Any]) -> Any:
        args, named = [], {}
        for parameter, value in zip(self._parameters, values, strict=True):
            given = parameter.default if value is None else value
            if parameter.kind is parameter.KEYWORD_ONLY:
                named[parameter.name] = given
            else:
                args.append(given)
        call = functools.partial(self._fn, *args, **named)
        if not self._service:
            return call()
        return _services.try_once(call, _services.is_async(self._fn), self._service.timeout)

    def _call_batch(self, rows: list[list[Any]]) -> list[object]:
        # A setting is a parameter with a default or a scalar annotation. It gets one value a call.
        is_setting = [
            p.default is not p.empty or _is_scalar(p.annotation) for p in self._parameters
        ]
        groups: dict[str, list[int]] = {}
        for i, row in enumerate(rows):
            settings = [value for value, setting in zip(row, is_setting, strict=True) if setting]
            groups.setdefault(repr(settings), []).append(i)
        results: dict[int, object] = {}
        for members in groups.values():
            columns = zip(*(rows[i] for i in members), strict=True)
            args = [
                column[0] if setting else list(column)
                for column, setting in zip(columns, is_setting, strict=True)
            ]
            values = self._call(args)
            if not isinstance(values, collections.abc.Iterable) or len(
                values := list(values)
            ) != len(members):
                raise FunctionError(
                    f"a batched function must return a value for each of its {len(members)} rows"
                )
            results.update(zip(members, values, strict=True))
        return [results[i] for i in range(len(rows))]


def _signature(fn: Callable[..., Any]) -> inspect.Signature:
    """The signature, with string annotations resolved. One that cannot be becomes None."""
    try:
        signature = inspect.signature(fn)
    except ValueError as error:
        raise QueryError(
            f"the parameters of {fn!r} are not known; wrap it in a function"
        ) from error
    owner = inspect.unwrap(getattr(fn, "func", fn))
    names = getattr(owner, "__globals__", None) or getattr(inspect.getmodule(owner), "__dict__", {})

    def resolve(annotation: object) -> object:
        try:
            return typing.get_type_hints(
                types.SimpleNamespace(__annotations__={"x": annotation}), names
            )["x"]
        except (NameError, AttributeError, SyntaxError, TypeError):
            return None

    return signature.replace(
        parameters=[
            p.replace(annotation=resolve(p.annotation)) for p in signature.parameters.values()
        ],
        return_annotation=resolve(signature.return_annotation),
    )


def _without_none(annotation: object) -> object:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        others = [arg for arg in typing.get_args(annotation) if arg is not types.NoneType]
        return others[0] if len(others) == 1 else None
    return annotation


def _element_of(annotation: object) -> object:
    arguments = typing.get_args(annotation)
    return arguments[0] if typing.get_origin(annotation) in _LISTS and arguments else None


def _is_scalar(annotation: object) -> bool:
    return isinstance(annotation, type) and annotation in _SCALARS


def _is_array(annotation: object) -> bool:
    kind = typing.get_origin(annotation) or annotation
    return kind is np.ndarray or typing.get_origin(getattr(kind, "__value__", None)) is np.ndarray


def _takes_tensors(parameter: inspect.Parameter) -> bool:
    annotation = _without_none(parameter.annotation)
    torch = sys.modules.get("torch")  # A slow import, and done already if a tensor is named.
    return torch is not None and (_element_of(annotation) or annotation) is torch.Tensor


def _to_tensor(value: object) -> object:
    import torch

    # A capsule is an image. Sound and vectors are arrays, and what has no tensor stays as it is.
    is_array = isinstance(value, np.ndarray) or type(value).__name__ == "PyCapsule"
    return torch.from_dlpack(value) if is_array else value
