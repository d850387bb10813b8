// The live page. All that it shows is worked out from successive snapshots.

import { moment, time } from "./format.js";
import { Snapshots } from "./history.js";
import { Contact, snapshotURL } from "./contact.js";
import { badge, byId, refitTables, show, showNote } from "./dom.js";
import { badges, findTrouble, showTrouble } from "./trouble.js";
import { showTiles } from "./tiles.js";
import { showQueues, showRunning, showTenants, showWorkers } from "./tables.js";
import { showCharts } from "./charts.js";
import { handleNameButtons } from "./names.js";
import { handleStackButtons } from "./stack.js";

const snapshots = new Snapshots();
const contact = new Contact();
let pausedByButton = false;
let shown; // the snapshot that the figures on the page are from

// whyHeld says why the figures are to stay as they are, or returns "".
function whyHeld() {
  if (pausedByButton) return "Updates are paused.";
  const { isCollapsed, anchorNode } = getSelection();
  return isCollapsed || anchorNode?.parentElement?.closest("dialog") ? "" : "Updates are paused while text is selected.";
}

function showHeld() {
  showNote("held", whyHeld() && shown ? `${whyHeld()} The figures are from ${moment(shown.received)}.` : whyHeld());
}

// The note of a restart stays, since the operator may have been away when it happened.
function restartNote({ restart, now }) {
  if (!restart) return "";
  const what = restart.isNewer
    ? `The service restarted at ${moment(restart.at)}.`
    : `Another process answers at this address now, which started at ${moment(restart.at)}.`;
  const figures = shown?.started === now.started ? "Its counts and charts start anew." : "The figures below are from before that.";
  return `${what} ${figures}` + (restart.times > 1 ? ` The process has changed ${restart.times} times since this page was opened.` : "");
}

// draw keeps the state in the header true even while the figures are held.
// Snapshots are collected all the same, so a pause leaves no gap.
function draw() {
  const { now } = snapshots;
  const troubles = now ? findTrouble(snapshots) : [];
  if (contact.failure) show("state", badge("unreachable", "red"));
  else if (now) show("state", ...badges(troubles, "running"));
  if (!whyHeld()) shown = now;
  showNote("contact", contact.note(shown?.received));
  showNote("restart", restartNote(snapshots));
  showHeld();
  const main = document.querySelector("main");
  main.classList.toggle("stale", Boolean(contact.failure));
  if (!now || whyHeld()) return;

  main.hidden = false;
  document.title = `${now.name} · pilfer`;
  show("name", now.name);
  show("uptime", "up " + time(now.uptimeNs));
  showTrouble(troubles);
  showTiles(snapshots, troubles);
  showQueues(snapshots, troubles);
  showTenants(snapshots);
  showRunning(snapshots);
  showCharts(snapshots);
  showWorkers(snapshots);
}

byId("json").href = snapshotURL();
byId("pause").addEventListener("click", () => {
  pausedByButton = !pausedByButton;
  show("pause", pausedByButton ? "Resume updates" : "Pause updates");
  draw();
});
document.addEventListener("selectionchange", showHeld);
addEventListener("resize", refitTables);
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").addEventListener("click", () => dialog.close());
}
handleNameButtons();
handleStackButtons();
contact.poll(snapshots, draw);
