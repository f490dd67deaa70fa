"""Writes each row as name="value" pairs, and leaves NULL out. It does not read them back."""

import json

import sqooner_sdk as sdk
import wit_world
from wit_world import exports
from wit_world.exports import format
from wit_world.imports import manifest, types

# The runtime makes a new object for each call, so state is kept here.
FIELDS: list[types.Field] = []


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-format", "0.1.0", manifest.Kind.FORMAT)


class Format(exports.Format):
    @sdk.guarded
    def open(self, settings: list[types.Setting], fields: list[types.Field]) -> format.Layout:
        FIELDS.extend(fields)
        return format.Layout(extension="log", header=b"", footer=b"", dialect=[])

    @sdk.guarded
    def encode(self, batch: types.Batch) -> bytes:
        lines = []
        for row in sdk.read_rows(batch, [field.data_type for field in FIELDS]):
            pairs = [
                (field.name, value)
                for field, value in zip(FIELDS, row, strict=True)
                if value is not None
            ]
            lines.append(
                " ".join(f"{name}={json.dumps(str(value))}" for name, value in pairs) + "\n"
            )
        return "".join(lines).encode()

    def read_preamble(self, bytes: bytes) -> format.Preamble:
        return format.Preamble(length=0, names=None)

    def find_record(self, bytes: bytes) -> int | None:
        return None

    def decode(self, bytes: bytes, last: bool) -> format.Decoded:
        raise sdk.failure("this format only writes")
