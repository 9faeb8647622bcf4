"""The `.ini` syntax, as the iniparser library reads it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from inspector.errors import ModelError
from inspector.formats.reading.source import Source

_COMMENT = r"\s*+(?:[#;].*)?"
_HEADING = re.compile(rf"\[([^\]]*+)\]{_COMMENT}")
_ENTRY = re.compile(rf"""([^=]++)=\s*+(?:"([^"]*+)"|'([^']*+)'|((?!["'])[^#;]*+)){_COMMENT}""")


@dataclass(frozen=True)
class IniSection:
    file: str
    name: str
    values: dict[str, str] = field(default_factory=dict)

    def place(self, key: str = "") -> str:
        return f"{self.file}, section [{self.name}]" + (f", key {key}" if key else "")

    def error(self, key: str, problem: object) -> ModelError:
        text = str(problem)
        return ModelError(f"{self.place(key)}: {text}{'' if text.endswith(('.', '?')) else '.'}")


def word(text: str) -> str:
    """nntrainer ignores case and drops spaces."""
    return "".join(text.split()).lower()


def read_sections(source: Source) -> dict[str, IniSection]:
    """By name, in the file's order. Repeated sections merge, and the last key wins."""
    text = str(source.read(0, source.size), "utf-8-sig", "backslashreplace")
    sections: dict[str, IniSection] = {}
    section = None
    for number, line in _lines(text):
        if not line or line[0] in "#;":
            continue
        if heading := _HEADING.fullmatch(line):
            name = word(heading[1])
            section = sections.setdefault(name, IniSection(source.name, name))
        elif section is not None and (entry := _ENTRY.fullmatch(line)):
            section.values[word(entry[1])] = (entry[2] or entry[3] or entry[4] or "").strip()
        else:
            place = source.name if section is None else section.place()
            raise ModelError(
                f"{place}, line {number}: expected a [section] or `key = value`, not {line[:80]!r}."
            )
    return sections


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """With their numbers. A line that ends in a backslash goes on in the next."""
    parts: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n?|\n", text), ""], 1):
        line = line.rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number, "".join(parts).strip()
            parts = []
