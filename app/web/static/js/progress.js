// Following a fit's server-sent events. `EventSource` cannot send a key, so they are read through `fetch`.

import { Problem, call, fitPath, pause } from "./api.js";

const LOST = { status: "running", progress: { phase: "waiting for the service to answer", fraction: 0 } };

export const isFinished = (fit) => fit.status !== "queued" && fit.status !== "running";

/** The finished fit. A fit outlives a restart of the service, so a lost connection is opened again. */
export async function follow(id, onProgress, signal) {
  for (;;) {
    try {
      for await (const { event, data } of events(await call(fitPath(id, "/events"), { signal }))) {
        if (event === "fit") return JSON.parse(data);
        if (event === "progress") onProgress(JSON.parse(data));
      }
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Problem && error.code !== "unavailable") throw error;
      onProgress(LOST);
    }
    await pause(1);
  }
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
    }
  }
}
