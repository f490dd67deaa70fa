// Transforms in JavaScript that see one row at a time, as an object.

import { badRow, failure, guarded, options, readRows, writeColumn } from "./sdk.js";

/** @import { Batch, DataType, Field, Setting } from "./sdk.js" */

/** Thrown for a bad row. It ends an import, and an export can set the row aside. */
export class Reject extends Error {}

/** Says which columns are read, changed, added or removed. The others pass by at no cost. */
export class Columns {
  /** @param {Field[]} fields */
  constructor(fields) {
    this.fields = fields;
    /** @type {Map<string, number>} */
    this.inputs = new Map();
    /**
     * `key` is a computed column's name in the rows.
     * @type {{id: string, name: string, index?: number, key?: string, type: DataType}[]}
     */
    this.outputs = fields.map(({ name, dataType }, index) => ({
      id: name.toLowerCase(),
      name,
      index,
      type: dataType,
    }));
  }

  /** @param {string} name */
  read(name) {
    const index = this.fields.findIndex((field) => field.name.toLowerCase() === name.toLowerCase());
    if (index < 0) throw this.#missing(name);
    this.inputs.set(name, index);
  }

  /** @type {(name: string, type?: DataType) => void} */
  change(name, type = this.#output(name).type) {
    this.read(name);
    Object.assign(this.#output(name), { key: name, type });
  }

  /** @type {(name: string, type: DataType) => void} */
  add(name, type) {
    this.outputs.push({ id: name.toLowerCase(), name, key: name, type });
  }

  /** @type {(name: string, newName: string) => void} */
  rename(name, newName) {
    this.#output(name).name = newName;
  }

  /** @param {string} name */
  remove(name) {
    this.outputs.splice(this.outputs.indexOf(this.#output(name)), 1);
  }

  /** @param {string} name */
  #output(name) {
    const output = this.outputs.find(({ id }) => id === name.toLowerCase());
    if (!output) throw this.#missing(name);
    return output;
  }

  /** @param {string} name */
  #missing(name) {
    return failure(
      `there is no column \`${name}\` among ${this.outputs.map(({ id }) => id).join(", ")}`,
    );
  }
}

/**
 * `start` returns the function that changes each row in place, or drops it by returning false.
 * @typedef {(row: Record<string, any>) => boolean | void} RowFunction
 * @param {(options: Record<string, string | undefined>, columns: Columns) => RowFunction} start
 */
export function rowTransform(start) {
  /** @type {Columns} */
  let columns;
  /** @type {RowFunction} */
  let change;
  return guarded({
    /** @type {(settings: Setting[], fields: Field[]) => unknown} */
    open(settings, fields) {
      columns = new Columns(fields);
      change = start(options(settings), columns);
      const outputs = columns.outputs.map(({ name, index, key, type }) => ({
        name,
        origin: key === undefined ? { tag: "field", val: index } : { tag: "computed", val: type },
      }));
      return { inputs: Uint32Array.from(columns.inputs.values()), outputs };
    },

    /** @param {Batch} batch */
    apply(batch) {
      const names = [...columns.inputs.keys()];
      const types = [...columns.inputs.values()].map((index) => columns.fields[index].dataType);
      /** @type {number[]} */
      const dropped = [];
      /** @type {{row: number, message: string}[]} */
      const rejected = [];
      const rows = readRows(batch, types).map((values, index) => {
        /** @type {Record<string, any>} */
        const row = {};
        names.forEach((name, column) => (row[name] = values[column]));
        try {
          if (change(row) !== false) return row;
          dropped.push(index);
        } catch (error) {
          if (!(error instanceof Reject)) throw badRow(index, undefined, `${error}`);
          rejected.push({ row: index, message: error.message });
        }
        return {};
      });
      const computed = columns.outputs.flatMap(({ key, type }) =>
        key === undefined
          ? []
          : [
              writeColumn(
                rows.map((row) => row[key]),
                type,
              ),
            ],
      );
      return { columns: computed, dropped: Uint32Array.from(dropped), rejected };
    },
  });
}
