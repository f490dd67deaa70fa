"""Puts a prefix before the name of each Hive table and column."""

import re

import sqooner_sdk as sdk
import wit_world
from wit_world import exports
from wit_world.exports import naming
from wit_world.imports import manifest, types

OPTIONS = {"prefix": "default raw_"}


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-naming", "0.1.0", manifest.Kind.NAMING, OPTIONS)


class Naming(exports.Naming):
    @sdk.guarded
    def rename(
        self, settings: list[types.Setting], source: naming.Names, rules: naming.Rules
    ) -> naming.Names:
        prefix = sdk.options(settings).get("prefix", "raw_")
        names = [
            prefix + re.sub("[^A-Za-z0-9]", "_", name) for name in [source.table, *source.columns]
        ]
        return naming.Names(names[0], names[1:])
