// Puts the page together.

import { callJson } from "./api.js";
import { copyCurl } from "./curl.js";
import { byId } from "./dom.js";
import { offerExamples } from "./examples/picker.js";
import { FitList } from "./fits.js";
import { offerKeyDialog } from "./key.js";
import { RequestForm } from "./request.js";
import { ResultPanel, shownFit } from "./result.js";
import { loadSchemas } from "./schema.js";

const result = new ResultPanel(() => fits.refresh());
const fits = new FitList(result);

async function start() {
  offerKeyDialog();
  const [schemas, { templates }] = await Promise.all([loadSchemas(), callJson("v1/templates")]);
  const form = new RequestForm(schemas, templates);
  offerExamples(form, templates, () => result.fit(form));
  byId("request").addEventListener("submit", (event) => {
    event.preventDefault();
    result.fit(form);
  });
  byId("request").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    result.fit(form);
  });
  byId("check").addEventListener("click", () => result.check(form));
  byId("curl-open").addEventListener("click", () =>
    form.read().then(copyCurl, (error) => result.fail("The request is not complete", error, form)),
  );
  if (shownFit()) result.open(shownFit());
  fits.refresh();
}

start().catch((error) => {
  const needsKey = error.code === "unauthorized";
  if (needsKey) result.fail("This service needs a key", { message: "Choose “API key” at the top of the page." });
  else result.fail("The page could not start", error);
});
