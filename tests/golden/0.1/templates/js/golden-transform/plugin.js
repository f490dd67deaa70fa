// Hides the part of an address before its @.

import { description } from "./sqooner/sdk.js";
import { rowTransform } from "./sqooner/transform.js";

export const describe = () =>
  description("golden-transform", "0.1.0", "transform", { column: "the column to mask; default email" });

export const transform = rowTransform(({ column = "email" }, columns) => {
  columns.change(column);
  return (row) => {
    row[column] = row[column]?.replace(/^.*(?=@)|^.*/s, "***");
  };
});
