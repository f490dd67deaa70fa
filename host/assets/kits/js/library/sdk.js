// What Sqooner plugins in JavaScript share: columns as arrays of values, and errors.
//
// NULL is null. Integers of 64 bits are bigints, and so are time and datetime, in microseconds.
// A date is a number of days since 1970, a decimal a string, and binary a Uint8Array.

/**
 * @typedef {{tag: string, val?: {precision: number, scale: number}}} DataType
 * @typedef {{name: string, dataType: DataType}} Field
 * @typedef {{validity: Uint8Array, offsets: Uint8Array, values: Uint8Array}} Column
 * @typedef {{rows: number, columns: Column[]}} Batch
 * @typedef {{key: string, value: string}} Setting
 * @typedef {null | boolean | number | bigint | string | Uint8Array} Value
 */

/** @type {Record<string, any>} */
const ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  date: Int32Array,
  time: BigInt64Array,
  datetime: BigInt64Array,
};
const NOTHING = new Uint8Array();

/**
 * Users give `secrets` as env:VARIABLE or file:PATH.
 * @param {string} name
 * @param {string} version
 * @param {string} kind
 * @param {Record<string, string>} options keys with their help
 * @param {string[]} secrets
 */
export function description(name, version, kind, options = {}, secrets = []) {
  const helps = Object.entries(options).map(([key, help]) => ({
    key,
    help,
    secret: secrets.includes(key),
  }));
  return { name, version, kinds: [kind], options: helps };
}

/**
 * Each option's first value.
 * @param {Setting[]} settings
 * @returns {Record<string, string | undefined>}
 */
export function options(settings) {
  return Object.fromEntries(settings.map(({ key, value }) => [key, value]).reverse());
}

/** @type {(tag: string, val: unknown) => Error} */
const thrown = (tag, val) => Object.assign(new Error(tag), { payload: { tag, val } });

/** @type {(message: string) => Error} */
export const failure = (message) => thrown("failure", message);

/** @type {(key: string, message: string) => Error} */
export const badOption = (key, message) => thrown("bad-option", { key, message });

/** @type {(row: number, column: number | undefined, message: string, hint?: string) => Error} */
export const badRow = (row, column, message, hint) =>
  thrown("bad-row", { row, column, message, hint });

/**
 * Makes any exception in an interface's functions reach the user as the plugin's failure.
 * @param {Record<string, (...values: any[]) => unknown>} functions
 */
export function guarded(functions) {
  const entries = Object.entries(functions).map(([name, call]) => [
    name,
    (/** @type {unknown[]} */ ...values) => {
      try {
        return call(...values);
      } catch (error) {
        throw error instanceof Error && "payload" in error ? error : failure(`${error}`);
      }
    },
  ]);
  return Object.fromEntries(entries);
}

/**
 * @param {Batch} batch
 * @param {DataType[]} types
 * @returns {Value[][]}
 */
export function readRows({ rows, columns }, types) {
  const values = columns.map((column, index) => readColumn(column, types[index], rows));
  return times(rows, (row) => values.map((column) => column[row]));
}

/**
 * @param {Column} column
 * @param {DataType} type
 * @param {number} rows
 * @returns {Value[]}
 */
export function readColumn(column, type, rows) {
  const read = reader(column, type);
  return times(rows, (row) =>
    column.validity.length === 0 || bit(column.validity, row) ? read(row) : null,
  );
}

/** @type {(column: Column, type: DataType) => (row: number) => Value} */
function reader({ offsets, values }, { tag, val }) {
  // A copy is aligned for any type.
  const ends = new Int32Array(offsets.slice().buffer);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  if (tag === "boolean") return (row) => bit(values, row);
  // The bindings' own arrays are of another realm, and fail `instanceof`.
  if (tag === "binary") return (row) => new Uint8Array(values.subarray(ends[row], ends[row + 1]));
  if (tag === "text") return (row) => decoder.decode(values.subarray(ends[row], ends[row + 1]));
  const stored = new (ARRAYS[tag] ?? BigUint64Array)(values.slice().buffer);
  if (!val) return (row) => stored[row];
  const words = val.precision <= 38 ? 2 : 4;
  return (row) => {
    const bits = times(words, (word) => stored[row * words + word] << BigInt(64 * word));
    const number = BigInt.asIntN(
      64 * words,
      bits.reduce((a, b) => a | b),
    );
    const digits = (number < 0n ? -number : number).toString().padStart(val.scale + 1, "0");
    const point = digits.length - val.scale;
    return (
      (number < 0n ? "-" : "") +
      digits.slice(0, point) +
      (val.scale > 0 ? "." : "") +
      digits.slice(point)
    );
  };
}

/**
 * Throws if a value does not fit the type. `undefined` is NULL too.
 * @param {(Value | undefined)[]} values
 * @param {DataType} type
 * @returns {Column}
 */
export function writeColumn(values, { tag, val }) {
  const validity = bitmap(values.map((value) => value != null));
  /** @type {(fits: (value: any, row: number) => boolean) => void} */
  const check = (fits) => {
    const row = values.findIndex((value, row) => value != null && !fits(value, row));
    if (row >= 0)
      throw badRow(row, undefined, `the ${typeof values[row]} ${values[row]} does not fit ${tag}`);
  };
  if (tag === "boolean") {
    check((value) => typeof value === "boolean");
    return { validity, offsets: NOTHING, values: bitmap(values.map(Boolean)) };
  }
  if (tag === "text" || tag === "binary") {
    check((value) => (tag === "text" ? typeof value === "string" : value instanceof Uint8Array));
    const encoder = new TextEncoder();
    const cells = values.map((value) =>
      value instanceof Uint8Array ? value : encoder.encode(`${value ?? ""}`),
    );
    const ends = new Int32Array(cells.length + 1);
    cells.forEach((cell, row) => (ends[row + 1] = ends[row] + cell.length));
    const bytes = new Uint8Array(ends[cells.length]);
    cells.forEach((cell, row) => bytes.set(cell, ends[row]));
    return { validity, offsets: new Uint8Array(ends.buffer), values: bytes };
  }
  if (val) {
    check((value) =>
      new RegExp(`^-?\\d{1,${val.precision}}(\\.\\d{0,${val.scale}}0*)?$`).test(value),
    );
    const words = values.flatMap((value) => {
      const [whole, fraction = ""] = `${value ?? 0}`.split(".");
      const number = BigInt(whole + fraction.padEnd(val.scale, "0").slice(0, val.scale));
      return times(val.precision <= 38 ? 2 : 4, (word) => number >> BigInt(64 * word));
    });
    return {
      validity,
      offsets: NOTHING,
      values: new Uint8Array(BigUint64Array.from(words).buffer),
    };
  }
  const stored = new ARRAYS[tag](values.length);
  check((value, row) => {
    const isNumber = typeof value === "number";
    if (!isNumber && typeof value !== "bigint") return false;
    if (typeof stored[row] === "bigint" && isNumber && !Number.isSafeInteger(value)) return false;
    stored[row] = typeof stored[row] === "bigint" ? BigInt(value) : Number(value);
    return tag.startsWith("float") || stored[row] == value;
  });
  return { validity, offsets: NOTHING, values: new Uint8Array(stored.buffer) };
}

/** @type {<T>(count: number, make: (index: number) => T) => T[]} */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** @type {(bytes: Uint8Array, index: number) => boolean} */
const bit = (bytes, index) => ((bytes[index >> 3] >> (index & 7)) & 1) === 1;

/** @param {boolean[]} bits */
function bitmap(bits) {
  const bytes = new Uint8Array((bits.length + 7) >> 3);
  bits.forEach((isSet, index) => (bytes[index >> 3] |= Number(isSet) << (index & 7)));
  return bytes;
}
