// A transform that adds a URL's host and path, cuts its query off, and drops the rows without one.
//
// --transform split-url.wasm:column=referrer

import { description } from "./sqooner/sdk.js";
import { Reject, rowTransform } from "./sqooner/transform.js";

export const describe = () =>
  description("split-url", "0.1.0", "transform", { column: "default url" });

export const transform = rowTransform(({ column = "url" }, columns) => {
  columns.change(column);
  columns.add("host", { tag: "text" });
  columns.add("path", { tag: "text" });
  return (row) => {
    if (row[column] === null) return false;
    const { origin, hostname, pathname } = parse(row[column]);
    Object.assign(row, { [column]: origin + pathname, host: hostname, path: pathname });
  };
});

/** @param {string} text */
function parse(text) {
  try {
    return new URL(text);
  } catch {
    throw new Reject("it is no URL");
  }
}
