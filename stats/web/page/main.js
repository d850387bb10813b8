// The live page. All that it shows is worked out from successive snapshots.

import { time } from "./format.js";
import { Snapshots } from "./history.js";
import { Contact, snapshotURL } from "./contact.js";
import { badge, byId, show, showNote } from "./dom.js";
import { badges, findTrouble, showTrouble } from "./trouble.js";
import { showTiles } from "./tiles.js";
import { showQueues, showRunning, showTenants, showWorkers } from "./tables.js";
import { showCharts } from "./charts.js";
import { handleStackButtons } from "./stack.js";

const snapshots = new Snapshots();
const contact = new Contact();
let pausedByButton = false;

// whyHeld says why the figures are to stay as they are, or returns "".
function whyHeld() {
  if (pausedByButton) return "Updates are paused.";
  const { isCollapsed, anchorNode } = getSelection();
  return isCollapsed || byId("stack").contains(anchorNode) ? "" : "Updates are paused while text is selected.";
}

// draw keeps the state in the header true even while the figures are held.
// Snapshots are collected all the same, so a pause leaves no gap.
function draw() {
  const { now } = snapshots;
  const troubles = now ? findTrouble(snapshots) : [];
  if (contact.failure) show("state", badge("unreachable", "red"));
  else if (now) show("state", ...badges(troubles, "running"));
  showNote("contact", contact.note);
  showNote("held", whyHeld());
  if (!now || whyHeld()) return;

  const main = document.querySelector("main");
  main.hidden = false;
  main.classList.toggle("stale", Boolean(contact.failure));
  document.title = `${now.name} · pilfer`;
  show("name", now.name);
  show("uptime", "up " + time(now.uptimeNs));
  showTrouble(troubles);
  showTiles(snapshots, troubles);
  showQueues(snapshots, troubles);
  showRunning(snapshots);
  showTenants(snapshots);
  showCharts(snapshots);
  showWorkers(snapshots);
}

byId("json").href = snapshotURL();
byId("pause").addEventListener("click", () => {
  pausedByButton = !pausedByButton;
  show("pause", pausedByButton ? "Resume updates" : "Pause updates");
  draw();
});
document.addEventListener("selectionchange", () => showNote("held", whyHeld()));
handleStackButtons();
contact.poll(snapshots, draw);
