// What the service's OpenAPI document says about requests. The forms are made from it, so they follow the API.

import { callJson } from "./api.js";

/** The schemas of each kind of model, of the settings and of the options of an upload. */
export async function loadSchemas() {
  const api = await callJson("openapi.json");
  const expand = (node) => {
    if (typeof node !== "object" || node === null) return node;
    if (Array.isArray(node)) return node.map(expand);
    const { $ref, ...own } = node;
    const name = $ref?.split("/").pop();
    // JsonValue is any value at all, and may be defined in terms of itself.
    const target = name && name !== "JsonValue" ? api.components.schemas[name] : {};
    return Object.fromEntries(Object.entries({ ...target, ...own }).map(([key, value]) => [key, expand(value)]));
  };
  const { model, settings } = expand(
    api.paths["/v1/fits"].post.requestBody.content["application/json"].schema,
  ).properties;
  const upload = expand(api.paths["/v1/datasets"].post.parameters).filter(({ name }) => name !== "wait");
  return {
    kinds: Object.fromEntries(model.oneOf.map((kind) => [kind.properties.kind.const, kind])),
    settings: settings.properties,
    upload: Object.fromEntries(upload.map(({ name, schema }) => [name, schema])),
  };
}

/** The forms that a value may take, other than null. */
export const alternatives = (schema) =>
  (schema.anyOf ?? schema.oneOf)?.flatMap(alternatives) ?? (schema.type === "null" ? [] : [schema]);
