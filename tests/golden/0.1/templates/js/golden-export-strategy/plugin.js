// Adds new rows, and in existing ones fills only the columns that are NULL.

import { description, guarded } from "./sqooner/sdk.js";

/** @import { Batch, Field, Setting } from "./sqooner/sdk.js" */

export const describe = () => description("golden-export-strategy", "0.1.0", "export-strategy");

export const exportStrategy = guarded({
  /** @type {(settings: Setting[], target: {columns: Field[], extra: Uint32Array}) => unknown} */
  open(_, { columns, extra }) {
    const inTable = [...columns.keys()].filter((column) => !extra.includes(column));
    const assignments = inTable.map((column) => ({ column, merge: "fill-null" }));
    return { actions: [{ operation: "upsert", assignments }], inputs: new Uint32Array() };
  },

  /**
   * Each row's action. It is called only if there are several.
   * @param {Batch} batch
   */
  choose: (batch) => new Uint8Array(batch.rows),
});
