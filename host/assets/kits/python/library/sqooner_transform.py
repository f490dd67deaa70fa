"""Transforms in Python that see one row at a time, as a dict."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import sqooner_sdk as sdk
from wit_world import exports
from wit_world.exports import transform
from wit_world.imports import types

Row = dict[str, Any]


class Reject(Exception):
    """Raised for a bad row. It ends an import, and an export can set the row aside."""


class Columns:
    """Says which columns are read, changed, added or removed. The others pass by at no cost."""

    def __init__(self, fields: Sequence[types.Field]) -> None:
        self.fields = list(fields)
        self.inputs: dict[str, int] = {}
        self.outputs = {
            field.name.lower(): transform.Output(field.name, transform.Origin_Field(index))
            for index, field in enumerate(fields)
        }
        # The rows' keys are spelled as the plugin spelled them.
        self.keys: dict[str, str] = {}

    def read(self, name: str) -> None:
        names = [field.name.lower() for field in self.fields]
        if name.lower() not in names:
            raise sdk.failure(f"there is no column `{name}` among {', '.join(names)}")
        self.inputs[name] = names.index(name.lower())

    def change(self, name: str, data_type: types.DataType | None = None) -> None:
        self.read(name)
        new_type = data_type or self.fields[self.inputs[name]].data_type
        self.outputs[name.lower()].origin = transform.Origin_Computed(new_type)
        self.keys[name.lower()] = name

    def add(self, name: str, data_type: types.DataType) -> None:
        if name.lower() in self.outputs:
            raise sdk.failure(f"there already is a column `{name}`")
        self.outputs[name.lower()] = transform.Output(name, transform.Origin_Computed(data_type))
        self.keys[name.lower()] = name

    def rename(self, name: str, new_name: str) -> None:
        self.outputs[name.lower()].name = new_name

    def remove(self, name: str) -> None:
        del self.outputs[name.lower()]


class RowTransform(exports.Transform):
    @abstractmethod
    def start(self, options: dict[str, str], columns: Columns) -> None: ...

    @abstractmethod
    def row(self, row: Row) -> bool | None:
        """Changes the row in place. Returning False drops it."""

    @sdk.guarded
    def open(self, settings: list[types.Setting], fields: list[types.Field]) -> transform.Plan:
        # The runtime makes a new object for each call.
        _OPEN[:] = [(self, columns := Columns(fields))]
        self.start(sdk.options(settings), columns)
        return transform.Plan(list(columns.inputs.values()), list(columns.outputs.values()))

    @sdk.guarded
    def apply(self, batch: types.Batch) -> transform.Transformed:
        [(plugin, columns)] = _OPEN
        input_types = [columns.fields[index].data_type for index in columns.inputs.values()]
        rows = [
            dict(zip(columns.inputs, row, strict=True)) for row in sdk.read_rows(batch, input_types)
        ]
        answer = transform.Transformed([], [], [])
        for index, row in enumerate(rows):
            try:
                if plugin.row(row) is False:
                    answer.dropped.append(index)
                    row.clear()
            except Reject as reason:
                answer.rejected.append(types.RowError(index, None, str(reason), None))
                row.clear()
            except Exception as error:
                raise sdk.bad_row(index, None, sdk.explain(error)) from error
        for name, output in columns.outputs.items():
            if isinstance(output.origin, transform.Origin_Computed):
                values = [row.get(columns.keys[name]) for row in rows]
                answer.columns.append(sdk.write_column(values, output.origin.value))
        return answer


_OPEN: list[tuple[RowTransform, Columns]] = []
