"""Reads empty text as NULL. Dates arrive packed, so a codec must convert those too."""

import sqooner_sdk as sdk
import wit_world
from wit_world import exports
from wit_world.exports import source_codec
from wit_world.imports import manifest, types

CALENDAR = [source_codec.MysqlType[name] for name in ["DATE", "DATETIME", "TIMESTAMP"]]
# The runtime makes a new object for each call, so state is kept here.
CONVERTED: list[source_codec.SourceColumn] = []


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-source-codec", "0.1.0", manifest.Kind.SOURCE_CODEC)


class SourceCodec(exports.SourceCodec):
    @sdk.guarded
    def open(
        self, settings: list[types.Setting], columns: list[source_codec.SourceColumn]
    ) -> list[source_codec.Conversion]:
        chosen = [source_codec.MysqlType.TEXT, *CALENDAR]
        CONVERTED.extend(column for column in columns if column.mysql_type in chosen)
        to_text = source_codec.Conversion_ConvertTo(types.DataType_Text())
        return [
            to_text if column in CONVERTED else source_codec.Conversion_Plain()
            for column in columns
        ]

    @sdk.guarded
    def convert(self, batch: types.Batch) -> types.Batch:
        columns = []
        for source, column in zip(CONVERTED, batch.columns, strict=True):
            values = sdk.read_column(column, source.delivered_as, batch.rows)
            if source.mysql_type in CALENDAR:
                values = [packed and unpack(packed) for packed in values]
            columns.append(
                sdk.write_column([value or None for value in values], types.DataType_Text())
            )
        return types.Batch(batch.rows, columns)


def unpack(packed: int) -> str:
    places = [(46, 18), (42, 4), (37, 5), (32, 5), (26, 6), (20, 6), (0, 20)]
    parts = (packed >> shift & (1 << bits) - 1 for shift, bits in places)
    return "{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:06}".format(*parts)
