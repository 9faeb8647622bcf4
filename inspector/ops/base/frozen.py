"""A base class for frozen dataclasses that are quick to define."""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from inspect import get_annotations
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A subclass is a frozen dataclass, without the decorator. `kw_only` and `eq` are as there.

    The decorator compiles six methods for each class, which for all the ops took a quarter of a
    command's time. Here only `__init__` is compiled, and the others are shared.
    """

    _field_names: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, kw_only: bool = False, eq: bool = True) -> None:
        if get_annotations(cls) and cls.__name__ not in ("_UserOp", "_Convert"):
            declared: Any = dataclass(eq=False, repr=False, kw_only=kw_only)(cls)
            cls._field_names = tuple(each.name for each in fields(declared))
        if not eq:
            cls.__eq__, cls.__hash__ = object.__eq__, object.__hash__  # type: ignore[method-assign]

    def _field_values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self._field_names)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name not in self._field_names:
            raise FrozenInstanceError(f"cannot assign to {name!r}")
        vars(self)[name] = value

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other._field_values() == self._field_values()

    def __hash__(self) -> int:
        return hash(self._field_values())

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._field_names)
        return f"{type(self).__qualname__}({values})"
