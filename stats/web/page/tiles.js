// The headline figures.

import { count, percent, plural, time } from "./format.js";
import { slots } from "./history.js";
import { html, show } from "./dom.js";
import { LONG_TASK_NS } from "./trouble.js";

function tile(title, value, detail, color = "") {
  const unbroken = detail.replace(/(\d\w?) /g, "$1\u00a0"); // a figure stays with its word
  return html("div", {}, html("dt", {}, title), html("dd", { class: "value " + color }, value), html("dd", {}, unbroken));
}

function busy(latest, now) {
  const active = slots(now).filter(w => w.active).length;
  const slotless = now.activeWorkers - active;
  return tile("Busy", percent(latest.busy),
    `${active} of ${plural(slots(now).length, "worker")} active` + (slotless > 0 ? `, ${count(slotless)} more without a slot` : ""));
}

function oldest(now) {
  const age = now.running[0]?.ageNs ?? NaN;
  return tile("Oldest task", time(age), "since it started", age >= LONG_TASK_NS ? "amber" : "");
}

// An external queue's refusals are no part of the runtime's total, but an operator looks for them here.
function rejectedInAll(now) {
  const external = now.queues.reduce((n, q) => q.external ? n + q.rejected : n, 0);
  return `${count(now.rejected)} in all` + (external ? `, and ${count(external)} before the runtime` : "");
}

export function showTiles({ now, latest }, troubles) {
  const rate = (title, get, detail) => tile(title, count(latest.rate(get)), detail, latest.rate(get) > 0 ? "red" : "");
  const stalled = troubles.some(t => t.state === "stalled");
  const wait = q => time(latest.quantile(q, s => s.queueWait));
  show("tiles",
    tile("Completed/s", count(latest.rate(s => s.completed)),
      stalled ? `stalled for ${time(now.stalledNs)}` : `${count(now.completed)} in all`, stalled ? "red" : ""),
    rate("Rejected/s", s => s.rejected, rejectedInAll(now)),
    rate("Discarded/s", s => s.dropped + s.shed + s.expired,
      `${count(now.dropped)} dropped, ${count(now.shed)} shed, ${count(now.expired)} expired`),
    rate("Failed/s", s => s.failed, `${count(now.failed)} in all, ${count(now.panicked)} panicked; ${count(now.retried)} retried`),
    busy(latest, now),
    tile("Blocked", count(now.blockedWorkers), `of ${plural(now.suspendedWorkers, "suspended worker")}`),
    tile("Queued", count(now.depth), `${plural(now.producers, "producer")}, ${count(now.deferred)} deferred, ${plural(now.pendingTimers, "timer")}`),
    tile("Queue wait, p99", wait(0.99), "p50 " + wait(0.5)),
    oldest(now));
}
