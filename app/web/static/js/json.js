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

export function inline(value) {
  if (!isContainer(value)) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  return `{${Object.entries(value)
    .map(([name, item]) => `${inline(name)}: ${inline(item)}`)
    .join(", ")}}`;
}

/** The value, or undefined if the text is not JSON. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The text if it is JSON. Otherwise a `Problem` at its place in `field`. */
export function checked(text, field) {
  const complaint = complaintAbout(text);
  if (!complaint) return text.trim();
  const reason = complaint.replace(/^JSON.parse: |( in JSON)? at (position|line) \d.*|(?<='), .* valid JSON$/gs, "");
  const message = `\`${field}\` is not valid JSON: ${reason}.`;
  throw new Problem({ detail: message, errors: [{ message, field, ...placeOf(text, complaint), inText: true }] });
}

function complaintAbout(text) {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return error.message;
  }
}

function placeOf(text, complaint) {
  const named = complaint.match(/line (\d+) column (\d+)\)?( of the JSON data)?$/);
  if (named) return { line: Number(named[1]), column: Number(named[2]) };
  // Chromium gives no place for an unexpected token. It ends the shortest beginning of the text that has one.
  let [good, bad] = [0, text.length + 1];
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (complaintAbout(text.slice(0, middle)).startsWith("Unexpected token")) bad = middle;
    else good = middle;
  }
  const lines = text.slice(0, good).split("\n");
  return { line: lines.length, column: [...lines.at(-1)].length + 1 };
}
