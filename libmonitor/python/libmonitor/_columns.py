"""Reads the pages of `monitorctl steps --packed`, which libmonitor/query/columns.hpp lays out."""

import io
import itertools
import json
import struct
from typing import Any


class _Page:
    def __init__(self, header: bytes, stream: io.BytesIO) -> None:
        page = json.loads(header)
        self.rows: int = page["rows"]
        self._columns = {
            column["path"]: (column["type"], stream.read(column["bytes"] or 0), column["texts"])
            for column in page["columns"]
        }

    def keys(self, path: str) -> list[str]:
        return list(self._columns[path][2])

    def numbers(self, path: str, code: str) -> list[Any]:
        data = self._columns[path][1]
        return list(struct.unpack(f"<{len(data) // struct.calcsize(code)}{code}", data))

    def values(self, path: str) -> list[Any]:
        kind, data, texts = self._columns[path]
        if kind == "text":
            return (
                texts * (len(data) // 4) if len(texts) == 1 else [texts[i] for i in self.numbers(path, "I")]
            )
        if kind == "optional":
            present = self.values(path + "?")
            if len(present) in (0, len(data)):
                return present or [None] * len(data)
            each = iter(present)
            return [next(each) if exists else None for exists in data]
        if kind == "list":
            elements = iter(self.values(path + "[]"))
            return [list(itertools.islice(elements, length)) for length in self.numbers(path, "I")]
        if kind == "object":
            fields = [self.values(f"{path}.{key}") for key in texts]
            return [dict(zip(texts, row, strict=True)) for row in zip(*fields, strict=True)]
        return self.numbers(path, kind)

    def scalars(self) -> dict[str, list[Any]]:
        """A column for each name."""
        lengths = self.numbers(".scalars", "I")
        names, values = self.values(".scalars[].name"), self.values(".scalars[].value")
        first = names[: lengths[0]]
        if lengths == [len(first)] * self.rows and names == first * self.rows:
            return {name: values[place :: len(first)] for place, name in enumerate(first)}
        columns: dict[str, list[Any]] = {name: [None] * self.rows for name in dict.fromkeys(names)}
        rows = (row for row, length in enumerate(lengths) for _ in range(length))
        for row, name, value in zip(rows, names, values, strict=True):
            columns[name][row] = value
        return columns


def read_steps(packed: bytes) -> dict[str, list[Any]]:
    stream = io.BytesIO(packed)
    table: dict[str, list[Any]] = {}
    rows = 0
    while header := stream.readline():
        page = _Page(header, stream)
        own = page.keys("")
        columns = {key: page.values(f".{key}") for key in own if key != "scalars"}
        for name, values in page.scalars().items():
            columns[f"scalar.{name}" if name in own else name] = values
        for name in columns.keys() - table.keys():
            columns[name] = [None] * rows + columns[name]
        for name in table.keys() - columns.keys():
            columns[name] = [None] * page.rows
        for name, values in columns.items():
            table.setdefault(name, []).extend(values)
        rows += page.rows
    return table
