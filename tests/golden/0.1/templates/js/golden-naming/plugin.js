// Puts a prefix before the name of each Hive table and column.

import { description, guarded, options } from "./sqooner/sdk.js";

/** @import { Setting } from "./sqooner/sdk.js" */

export const describe = () =>
  description("golden-naming", "0.1.0", "naming", { prefix: "default raw_" });

export const naming = guarded({
  /** @type {(settings: Setting[], source: {table: string, columns: string[]}) => unknown} */
  rename(settings, { table, columns }) {
    const { prefix = "raw_" } = options(settings);
    const names = [table, ...columns].map((name) => prefix + name.replace(/\W/gu, "_"));
    return { table: names[0], columns: names.slice(1) };
  },
});
