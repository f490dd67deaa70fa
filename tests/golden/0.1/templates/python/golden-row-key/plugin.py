"""Joins the key's columns with a slash."""

import sqooner_sdk as sdk
import wit_world
from wit_world import exports
from wit_world.exports import row_key
from wit_world.imports import manifest, types

# The runtime makes a new object for each call, so state is kept here.
TYPES: list[types.DataType] = []


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-row-key", "0.1.0", manifest.Kind.ROW_KEY)


class RowKey(exports.RowKey):
    @sdk.guarded
    def open(self, settings: list[types.Setting], fields: list[types.Field]) -> row_key.Promises:
        TYPES.extend(field.data_type for field in fields)
        return row_key.Promises(distinct=False, readable=True)

    @sdk.guarded
    def keys(self, batch: types.Batch) -> types.Column:
        keys = []
        for index, row in enumerate(sdk.read_rows(batch, TYPES)):
            if None in row:
                raise sdk.bad_row(index, row.index(None), "it is NULL")
            keys.append("".join(f"/{value}" for value in row).encode())
        return sdk.write_column(keys, types.DataType_Binary())
