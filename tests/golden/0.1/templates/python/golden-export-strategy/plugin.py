"""Adds new rows, and in existing ones fills only the columns that are NULL."""

import sqooner_sdk as sdk
import wit_world
from wit_world import exports
from wit_world.exports import export_strategy as strategy
from wit_world.imports import manifest, types


class WitWorld(wit_world.WitWorld):
    def describe(self) -> manifest.Description:
        return sdk.describe("golden-export-strategy", "0.1.0", manifest.Kind.EXPORT_STRATEGY)


class ExportStrategy(exports.ExportStrategy):
    @sdk.guarded
    def open(self, settings: list[types.Setting], target: strategy.Target) -> strategy.Plan:
        columns = [index for index in range(len(target.columns)) if index not in target.extra]
        assignments = [strategy.Assignment(index, strategy.Merge.FILL_NULL) for index in columns]
        return strategy.Plan(
            [strategy.Action(strategy.Operation.UPSERT, assignments, None)], inputs=[]
        )

    def choose(self, batch: types.Batch) -> bytes:
        """Each row's action. It is called only if there are several."""
        return bytes(batch.rows)
