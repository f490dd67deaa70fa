"""Hides the part of an address before its @."""

import sqooner_sdk as sdk
import wit_world
from sqooner_transform import Columns, Row, RowTransform
from wit_world.imports import manifest

OPTIONS = {"column": "the column to mask; default email"}


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-transform", "0.1.0", manifest.Kind.TRANSFORM, OPTIONS)


class Transform(RowTransform):
    def start(self, options: dict[str, str], columns: Columns) -> None:
        self.column = options.get("column", "email")
        columns.change(self.column)

    def row(self, row: Row) -> None:
        if row[self.column] is not None:
            _, at, domain = row[self.column].rpartition("@")
            row[self.column] = "***" + (at and at + domain)
