// The way from a started task to its stack. Its own is found by its goroutine's
// number. Its stolen halves have only pprof labels, which other tasks may share.

import { byId, html, show, showNote } from "./dom.js";
import { whole } from "./names.js";
import { ask, TIMEOUT_MS } from "./contact.js";

const PROFILE = "/debug/pprof/goroutine";

// pprof focuses on one label at a time, so this is the narrowest that a task has.
const labelOf = ({ name, tenant, queue }) => name ? ["task", name] : tenant ? ["tenant", tenant] : ["queue", queue];

// stackButton carries its task in an attribute, since its row is reused for other tasks.
export function stackButton(task, { started, uptimeNs }) {
  return html("button", {
    type: "button", "data-task": JSON.stringify({ ...task, started, uptimeNs }), "aria-label": "Stack of " + labelOf(task).join(" "),
  }, "Stack");
}

// exactly returns a regular expression for text alone. Names come from clients, so
// it has no character that means anything to a shell, or to pprof as a comma does.
function exactly(text) {
  return "^" + text.replace(/[^\w-]/gu, c => `\\x{${c.codePointAt(0).toString(16)}}`) + "$";
}

// goroutineDump returns the stacks of all goroutines, or "".
async function goroutineDump() {
  try {
    const response = await fetch(PROFILE + "?debug=2", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.text() : "";
  } catch {
    return "";
  }
}

// stackOf returns a task's stack, or else a note in plain words.
async function stackOf(task) {
  if (!task.goroutine) return { note: "The goroutine of this task is not known." };
  const dump = await goroutineDump();
  if (!dump.startsWith("goroutine ")) return { note: `The server gives no stacks at ${PROFILE}. It needs net/http/pprof.` };

  // A worker goes on to other tasks. The stack is this task's if that still runs after the dump.
  const { snapshot, failure } = await ask();
  if (failure) return { note: failure };
  const since = snapshot.uptimeNs - task.uptimeNs;
  const stillRuns = snapshot.started === task.started &&
    snapshot.running?.some(t => t.goroutine === task.goroutine && t.id === task.id && t.ageNs >= since);
  if (!stillRuns) return { note: "This task has ended." };
  const stack = dump.split("\n\n").find(text => text.startsWith(`goroutine ${task.goroutine} `));
  return stack ? { stack } : { note: "The server's dump of stacks is cut off before this task's." };
}

let shownTask; // whose stack the dialog is to show

async function explainStack(task) {
  const [kind, value] = labelOf(task);
  const label = "pilfer." + kind;
  const printed = `"${label}":${JSON.stringify(value)}`;
  show("stack-title", "Stack of ", ...task.name ? [whole(task.name)] : ["a task with no name"], task.id ? `, ID ${task.id}` : "");
  show("stack-command", `go tool pprof -traces -tagfocus '${label}=${exactly(value)}' '${location.origin}${PROFILE}'`);
  show("stack-label", printed);
  byId("stack-link").href = `${PROFILE}?debug=1#:~:text=${encodeURIComponent(printed).replaceAll("-", "%2D")}`;
  showNote("stack-text", "");
  showNote("stack-note", "Asking the server…");
  byId("stack").ariaBusy = "true";
  byId("stack").showModal();

  shownTask = task;
  const { stack = "", note = "" } = await stackOf(task);
  if (shownTask !== task) return;
  showNote("stack-text", stack);
  showNote("stack-note", note);
  byId("stack").ariaBusy = "false";
}

export function handleStackButtons() {
  byId("running").addEventListener("click", ({ target }) => {
    if (target.dataset.task) explainStack(JSON.parse(target.dataset.task));
  });
}
