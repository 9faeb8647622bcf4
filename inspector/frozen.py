"""A base class for frozen dataclasses that are quick to define."""

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from inspect import get_annotations
from operator import attrgetter
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A subclass is a dataclass without the decorator, and each of its fields is set only once.

    The decorator compiles six methods for each class, which for all the ops took a sixth of a
    command's time. Here only `__init__` is compiled. `kw_only` and `eq` are the decorator's.
    """

    _field_names: ClassVar[tuple[str, ...]] = ()
    _identity: ClassVar[Callable[[Any], Any]] = attrgetter("__class__")

    def __init_subclass__(cls, kw_only: bool = False, eq: bool = True) -> None:
        if get_annotations(cls):
            declared: Any = dataclass(eq=False, repr=False, kw_only=kw_only)(cls)
            cls._field_names = tuple(each.name for each in fields(declared))
            cls._identity = attrgetter("__class__", *cls._field_names)
        if not eq:
            cls.__eq__, cls.__hash__ = object.__eq__, object.__hash__  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (own := self.__dict__):
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        own[name] = value

    def __eq__(self, other: Any) -> bool:
        identity = type(self)._identity
        return type(other) is type(self) and identity(other) == identity(self)

    def __hash__(self) -> int:
        return hash(type(self)._identity(self))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._field_names)
        return f"{type(self).__qualname__}({values})"
