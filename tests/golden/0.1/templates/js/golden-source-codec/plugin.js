// Reads empty text as NULL. Dates arrive packed, so a codec must convert those too.

import { description, guarded, readColumn, writeColumn } from "./sqooner/sdk.js";

/** @import { Batch, DataType, Setting } from "./sqooner/sdk.js" */
/** @typedef {{mysqlType: string, deliveredAs: DataType}} SourceColumn */

const TEXT = { tag: "text" };

/** @type {SourceColumn[]} */
let converted;

export const describe = () => description("golden-source-codec", "0.1.0", "source-codec");

export const sourceCodec = guarded({
  /** @type {(settings: Setting[], columns: SourceColumn[]) => unknown} */
  open(_, columns) {
    converted = columns.filter(({ mysqlType }) =>
      ["text", "date", "datetime", "timestamp"].includes(mysqlType),
    );
    return columns.map((column) =>
      converted.includes(column) ? { tag: "convert-to", val: TEXT } : { tag: "plain" },
    );
  },

  /** @param {Batch} batch */
  convert({ rows, columns }) {
    const texts = columns.map((column, index) =>
      readColumn(column, converted[index].deliveredAs, rows).map((value) =>
        value && typeof value === "bigint" ? unpack(value) : value || null,
      ),
    );
    return { rows, columns: texts.map((values) => writeColumn(values, TEXT)) };
  },
});

/** @param {bigint} packed */
function unpack(packed) {
  /** @type {(shift: bigint, bits: number, digits?: number) => string} */
  const part = (shift, bits, digits = 2) =>
    `${BigInt.asUintN(bits, packed >> shift)}`.padStart(digits, "0");
  const day = `${part(46n, 18, 4)}-${part(42n, 4)}-${part(37n, 5)}`;
  return `${day} ${part(32n, 5)}:${part(26n, 6)}:${part(20n, 6)}.${part(0n, 20, 6)}`;
}
