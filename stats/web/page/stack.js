// The way from a started task to its stack, by the pprof labels of its goroutine.

import { byId, given, html, show } from "./dom.js";

const PROFILE = "/debug/pprof/goroutine";

// stackButton carries its label in attributes, since its row is reused for other tasks.
// pprof focuses on one label at a time, so it is the narrowest that the task has.
export function stackButton({ name, tenant, queue }) {
  const [label, value] = name ? ["task", name] : tenant ? ["tenant", tenant] : ["queue", queue];
  return html("button", {
    type: "button", "data-label": "pilfer." + label, "data-value": value, "aria-label": `Stack of ${label} ${value}`,
  }, "Stack");
}

// exactly returns a regular expression for text alone. Names come from clients, so
// it has no character that means anything to a shell, or to pprof as a comma does.
function exactly(text) {
  return "^" + text.replace(/[^\w-]/gu, c => `\\x{${c.codePointAt(0).toString(16)}}`) + "$";
}

function explainStack({ label, value }) {
  const printed = `"${label}":${JSON.stringify(value)}`;
  show("stack-title", `Stacks with ${label} `, given(value));
  show("stack-command", `go tool pprof -traces -tagfocus '${label}=${exactly(value)}' '${location.origin}${PROFILE}'`);
  show("stack-label", printed);
  byId("stack-link").href = `${PROFILE}?debug=1#:~:text=${encodeURIComponent(printed).replaceAll("-", "%2D")}`;
  byId("stack").showModal();
}

export function handleStackButtons() {
  byId("running").addEventListener("click", ({ target }) => {
    if (target.dataset.label) explainStack(target.dataset);
  });
  byId("stack-close").addEventListener("click", () => byId("stack").close());
}
