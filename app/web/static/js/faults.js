// Showing each fault of a request beside the field that holds it, and at its line and column.

import { byId, fill, h, prose } from "./dom.js";
import { markPlace, unmarkPlaces } from "./editor.js";
import { unfold } from "./fields.js";

const PROGRAMS = ["model.code", "model.formula"];

export function clearFaults(root) {
  unmarkPlaces(root);
  for (const message of root.querySelectorAll(".fault")) fill(message);
  for (const control of root.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

/** Marks what faults it can, and moves to the first. Returns whether there was one. */
export function showFaults(root, faults = []) {
  const controls = [...root.querySelectorAll(".field:has(.fault) [data-field]")].filter(
    (control) => !control.closest("[hidden]"),
  );
  const shown = faults.map((fault) => show(fault, controls)).filter(Boolean);
  shown[0]?.control.focus({ preventScroll: true });
  shown[0]?.spot.scrollIntoView({ block: "nearest" });
  return shown.length > 0;
}

function show(fault, controls) {
  const named = controls.find(({ dataset }) => `${fault.field}.`.startsWith(`${dataset.field}.`));
  // A fault in the data may also have a line: that of the statement which reads them.
  const inProgram = fault.line && !fault.inText && !named?.dataset.field.startsWith("model.");
  const control = (inProgram && controls.find(({ dataset }) => PROGRAMS.includes(dataset.field))) || named;
  if (!control) return null;
  const line = lineIn(control, fault);
  const message = byId(`${control.id}-fault`);
  message.append(h("p", {}, line && h("strong", {}, `Line ${line}, column ${fault.column}: `), prose(fault.message)));
  control.setAttribute("aria-invalid", "true");
  unfold(control);
  return { control, spot: line ? markPlace(control, line, fault.column) : message };
}

/** The line of the control's own text. A place within a prior, or in a template's program, is not one. */
function lineIn(control, { line, field, inText }) {
  if (!line || control.localName !== "textarea") return null;
  if (inText || PROGRAMS.includes(control.dataset.field)) return line;
  const item = field.match(/^model\.formulas\W(\d+)/)?.[1];
  const filled = control.value.split("\n").flatMap((text, index) => (text.trim() ? [index + 1] : []));
  return filled[item] ?? null;
}
