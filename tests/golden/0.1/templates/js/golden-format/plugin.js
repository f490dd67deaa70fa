// Writes each row as name="value" pairs, and leaves NULL out. It does not read them back.

import { description, failure, guarded, readRows } from "./sqooner/sdk.js";

/** @import { Batch, Field, Setting } from "./sqooner/sdk.js" */

/** @type {Field[]} */
let fields;

export const describe = () => description("golden-format", "0.1.0", "format");

export const format = guarded({
  /** @type {(settings: Setting[], fields: Field[]) => unknown} */
  open(_, given) {
    fields = given;
    return { extension: "log", header: new Uint8Array(), footer: new Uint8Array(), dialect: [] };
  },

  /** @param {Batch} batch */
  encode(batch) {
    const lines = readRows(
      batch,
      fields.map(({ dataType }) => dataType),
    ).map((row) => {
      const pairs = row.flatMap((value, index) =>
        value === null ? [] : [`${fields[index].name}=${JSON.stringify(`${value}`)}`],
      );
      return pairs.join(" ") + "\n";
    });
    return new TextEncoder().encode(lines.join(""));
  },

  readPreamble: () => ({ length: 0 }),

  findRecord: () => undefined,

  decode() {
    throw failure("this format only writes");
  },
});
