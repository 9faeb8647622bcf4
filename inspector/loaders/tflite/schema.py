"""Names and option tables, from a schema package plus what is newer than the package."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from inspector.loaders.flatbuffer import Table

NewerField = Callable[[Table], Any]


@dataclass(frozen=True, eq=False)
class Schema:
    title: str
    package: Any
    """flatc's generated classes."""
    op_code: Callable[[int, int], int]
    """Picks the operator's code from the old one-byte field and the new one."""
    quantization_forms: Mapping[int, str]
    """What each tag of the union QuantizationDetails stands for."""
    field_enums: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The enum of an (options table, field), where the field's name alone would mislead."""
    data_format_slot: int | None = None
    compression_slot: int | None = None
    newer_names: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    newer_fields: Mapping[str, Mapping[str, NewerField]] = field(default_factory=dict)

    def name_of(self, enum: str, value: int) -> str | None:
        return _enum_names(self, enum).get(value)


@cache
def _enum_names(schema: Schema, enum: str) -> dict[int, str]:
    members = vars(getattr(schema.package, enum))
    known = {value: name for name, value in members.items() if not name.startswith("_")}
    return known | dict(schema.newer_names.get(enum, {}))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
