"""A transform that puts the year of birth into a band of ten years, and leaves the date out.

--transform age-band.wasm:column=born
"""

import sqooner_sdk as sdk
import wit_world
from sqooner_transform import Columns, Reject, Row, RowTransform
from wit_world.imports import manifest, types

OPTIONS = {"column": "the date of birth; default born"}


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("age-band", "0.1.0", manifest.Kind.TRANSFORM, OPTIONS)


class Transform(RowTransform):
    def start(self, options: dict[str, str], columns: Columns) -> None:
        self.column = options.get("column", "born")
        columns.read(self.column)
        columns.remove(self.column)
        columns.add("decade", types.DataType_Text())

    def row(self, row: Row) -> None:
        born = row[self.column]
        if born is not None and born.year < 1900:
            raise Reject("the date of birth is before 1900")
        row["decade"] = born and f"{born.year // 10 * 10}s"
