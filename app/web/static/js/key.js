// Asking for the API key. The page starts afresh with a new one, so nothing of the last key's stays on show.

import { call, storeKey, storedKey } from "./api.js";
import { byId, failure, fill } from "./dom.js";

export function offerKeyDialog() {
  const dialog = byId("key-dialog");
  const open = () => dialog.open || dialog.showModal();
  addEventListener("keyneeded", open);
  byId("key-open").addEventListener("click", open);
  byId("key-close").addEventListener("click", () => dialog.close());
  byId("key-forget").hidden = !storedKey();
  byId("key-forget").addEventListener("click", () => {
    addEventListener("pagehide", () => sessionStorage.clear()); // Last, so that it takes the draft too.
    history.replaceState(null, "", location.pathname);
    location.reload();
  });
  byId("key-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const key = byId("key").value.trim();
    try {
      await call("v1/fits", { query: { limit: 1 }, key });
    } catch (error) {
      const reason = error.code === "unauthorized" ? { message: "The service does not know this key." } : error;
      fill(byId("key-problem"), failure("The key was not accepted", reason));
      return;
    }
    storeKey(key);
    location.reload();
  });
}
