// The request as a command for a POSIX shell. It names the key by a variable, and never holds it.

import { address, storedKey } from "./api.js";
import { byId, fill, prose } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** A quoted here-document takes any text, of any length, as it stands. No line of JSON can be its end mark. */
function command(body) {
  return [
    `curl --fail-with-body ${quoted(address("v1/fits", { wait: 300 }).href)} \\`,
    ...(storedKey() ? ['  -H "Authorization: Bearer $BAYESD_API_KEY" \\'] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'JSON'",
    body,
    "JSON\n",
  ].join("\n");
}

export function copyCurl(body) {
  byId("curl").value = command(body);
  byId("curl-dialog").showModal();
  byId("curl").select();
  byId("curl").scrollTop = 0;
  // `navigator.clipboard` is missing on plain HTTP, which is what the service speaks.
  const copied = document.execCommand("copy");
  const advice = storedKey() ? " Set `BAYESD_API_KEY` to your key before you run it." : "";
  fill(byId("curl-about"), prose((copied ? "Copied to the clipboard." : "Copy it from here.") + advice));
}
