// Joins the key's columns with a slash.

import { badRow, description, guarded, readRows, writeColumn } from "./sqooner/sdk.js";

/** @import { Batch, DataType, Field, Setting } from "./sqooner/sdk.js" */

/** @type {DataType[]} */
let types;

export const describe = () => description("golden-row-key", "0.1.0", "row-key");

export const rowKey = guarded({
  /** @type {(settings: Setting[], fields: Field[]) => unknown} */
  open(_, fields) {
    types = fields.map(({ dataType }) => dataType);
    return { distinct: false, readable: true };
  },

  /** @param {Batch} batch */
  keys(batch) {
    const keys = readRows(batch, types).map((row, index) => {
      if (row.includes(null)) throw badRow(index, row.indexOf(null), "it is NULL");
      return row.map((value) => `/${value}`).join("");
    });
    // A column of text is laid out as one of bytes.
    return writeColumn(keys, { tag: "text" });
  },
});
