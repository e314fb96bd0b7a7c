// Requests are put together from JSON text as it was typed. Parsing and writing it again would round long integers.

import { Problem } from "./api.js";

/** An object's text, from the text of each member. Members that are undefined are left out. */
export function objectText(members) {
  const lines = Object.entries(members)
    .filter(([, text]) => text !== undefined)
    .map(([name, text]) => `  ${JSON.stringify(name)}: ${text.replaceAll("\n", "\n  ")}`);
  return lines.length ? `{\n${lines.join(",\n")}\n}` : undefined;
}

/** A value as a person would lay it out: a line for each member of an object, or each row of a matrix. */
export function layOut(value) {
  if (!isContainer(value)) return inline(value);
  if (!Array.isArray(value)) {
    return objectText(Object.fromEntries(Object.entries(value).map(([name, item]) => [name, inline(item)]))) ?? "{}";
  }
  return value.some(isContainer) ? `[${value.map(inline).join(",\n ")}]` : inline(value);
}

const isContainer = (value) => typeof value === "object" && value !== null;
const inline = (value) => (Array.isArray(value) ? `[${value.map(inline).join(", ")}]` : JSON.stringify(value));

/** The value, or undefined if the text is not JSON. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The text if it is JSON. Otherwise a `Problem` in `field`, at the place that the browser names. */
export function checked(text, field) {
  try {
    JSON.parse(text);
    return text.trim();
  } catch (error) {
    const [, line, column] = error.message.match(/line (\d+) column (\d+)/)?.map(Number) ?? [];
    const reason = error.message.replace(/^JSON.parse: |( in JSON)? at (position|line) \d.*/gs, "");
    const message = `\`${field}\` is not valid JSON: ${reason}.`;
    throw new Problem({ detail: message, errors: [{ message, field, line, column, inText: true }] });
  }
}
