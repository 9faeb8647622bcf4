"""How the IR is copied and pickled."""

import copyreg
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn, Self

import msgspec

from inspector.errors import InspectorError


class Immutable:
    """A frozen dataclass that is its own deep copy, and is pickled without its caches."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self._pickled_fields())

    def _pickled_fields(self) -> dict[str, Any]:
        declared = fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in declared if field.init}


class GraphElement(msgspec.Struct, frozen=True, eq=False):
    """A node or a tensor. Loading makes thousands, and a frozen dataclass is slow to make."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def no_entries() -> Mapping[Any, Any]:
    return MappingProxyType({})


def already_read(read: Callable[[], Any]) -> Callable[[], Any]:
    """A function that gives or raises what `read` does now, needs no file and can be pickled."""
    try:
        return partial(_give, read())
    except InspectorError as error:
        return partial(_fail, type(error), error.args)


def _give(value: Any) -> Any:
    return value


def _fail(kind: type[InspectorError], arguments: tuple[Any, ...]) -> NoReturn:
    raise kind(*arguments)


def _rebuilt(kind: type, values: dict[str, Any]) -> Any:
    return kind(**values)


def _mapping_proxy(items: dict[Any, Any]) -> MappingProxyType[Any, Any]:
    return MappingProxyType(items)


# Attributes, metadata and results are read-only mappings, which Python cannot copy by itself.
copyreg.pickle(MappingProxyType, lambda proxy: (_mapping_proxy, (dict(proxy),)))
