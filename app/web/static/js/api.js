// Calls to the service. Paths are relative, so the page also works behind a proxy that adds a prefix.

const KEY = "bayesd.key";
const LONG_POLL_SECONDS = 20;

export const storedKey = () => sessionStorage.getItem(KEY);
export const storeKey = (key) => sessionStorage.setItem(KEY, key);

/** A problem object from the service, or one that the page found itself. */
export class Problem extends Error {
  constructor({ detail, code = "invalid_input", errors = [] }) {
    super(detail);
    this.code = code;
    this.faults = errors;
  }
}

/** A list in `query` repeats its name. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) url.searchParams.append(name, value);
  }
  return url;
}

export const fitPath = (id, tail = "") => `v1/fits/${encodeURIComponent(id)}${tail}`;

/** The response to one request, or a `Problem`. A `body` is JSON text or a file. */
export async function call(path, { method, query, body, signal, key = storedKey() } = {}) {
  const headers = {};
  // A header holds bytes, and the service knows a key by its UTF-8.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  let response;
  try {
    response = await fetch(address(path, query), { method: method ?? (body ? "POST" : "GET"), headers, body, signal });
  } catch {
    signal?.throwIfAborted();
    const other = body instanceof Blob ? ", or the file is too large or has changed since it was chosen" : "";
    throw new Problem({ code: "unavailable", detail: `The service cannot be reached${other}.` });
  }
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("keyneeded"));
  if (response.headers.get("Content-Type") === "application/problem+json") throw new Problem(await response.json());
  // A proxy's own error page.
  const code = response.status >= 502 ? "unavailable" : "internal";
  throw new Problem({ code, detail: `The service answered with status ${response.status}.` });
}

export const callJson = async (path, options) => (await call(path, options)).json();

/** The response to a request that computes, asked again for as long as the work is under way. */
export async function compute(path, { query, ...options } = {}) {
  for (;;) {
    const response = await call(path, { ...options, query: { wait: LONG_POLL_SECONDS, ...query } });
    if (response.status !== 202) return response;
    await pause(Number(response.headers.get("Retry-After") ?? 1));
  }
}

export const computeJson = async (path, options) => (await compute(path, options)).json();

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** Runs one task at a time. Starting another aborts the last, so that a late answer never replaces a newer one. */
export class Latest {
  #controller = new AbortController();

  /** The signal `closed`, if given, aborts the task too. */
  constructor(closed) {
    closed?.addEventListener("abort", () => this.abort());
  }

  abort() {
    this.#controller.abort();
  }

  async run(task, onError) {
    this.abort();
    const { signal } = (this.#controller = new AbortController());
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
  }
}
