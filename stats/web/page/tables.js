// The tables of queues, started tasks, tenants and workers.

import { SECOND, count, percent, plural, time } from "./format.js";
import { ofQueue } from "./history.js";
import { badge, bar, byId, given, html, showTable } from "./dom.js";
import { LONG_TASK_NS, badges } from "./trouble.js";
import { stackButton } from "./stack.js";

const tally = (n, color = "") => html("span", { class: n ? color : "soft" }, count(n));
const beneath = text => html("small", {}, text);
const shareBar = share => [bar(["blue", share]), percent(share)];

// room shows, for each priority, what takes the room that the queue's size gives it.
function room(q) {
  const size = q.size || Infinity;
  const bound = q.size ? count(q.size) : "∞";
  const line = ({ priority, queued, suspended, producers, full }) => html("div", {},
    bar([full ? "red" : "blue", queued / size], ["amber", suspended / size]),
    html("span", { class: full ? "red" : "" }, `${priority} ${count(queued + suspended)} / ${bound}${full ? " full" : ""}`),
    ...suspended ? [beneath(`${count(queued)} queued, ${count(suspended)} suspended`)] : [],
    ...producers ? [beneath(`${plural(producers, "producer")} waiting`)] : []);
  return q.levels?.length ? q.levels.map(line) : `${count(q.depth)} queued`;
}

export function showQueues({ now, latest, recent, whole }, troubles) {
  const troublesOf = Map.groupBy(troubles, t => t.queue);
  const ofRuntime = q => troubles.filter(t => t.state === "closing" || t.state === "paused" ||
    t.state === "stalled" && !q.paused && (q.depth || q.producers || q.full));
  // Beside the room that is taken now, "full" must mean now.
  const ownOf = q => (troublesOf.get(q.name) ?? []).map(t => t.state === "full" && !q.full ? { ...t, state: "was full" } : t);
  const counter = (field, color) => q => {
    const rate = latest.rate(ofQueue(q, field));
    return [tally(q[field], color), ...rate > 0 ? [beneath(count(rate) + "/s")] : []];
  };
  const latency = field => q => {
    const at = quantile => time(whole.quantile(quantile, ofQueue(q, field)));
    return [at(0.99), beneath("p50 " + at(0.5))];
  };
  showTable("queues", now.queues.toSorted((a, b) => troublesOf.has(b.name) - troublesOf.has(a.name)), {
    "Queue": q => given(q.name),
    "State": q => badges([...ofRuntime(q), ...ownOf(q)], "open"),
    "Room taken": room,
  }, {
    "Completed": counter("completed"),
    "Rejected": counter("rejected", "red"),
    "Failed": counter("failed", "red"),
    "Timed out": counter("timedOut", "red"),
    "Canceled": counter("canceled"),
    "Dropped": counter("dropped", "red"),
    "Shed": counter("shed", "red"),
    "Expired": counter("expired", "red"),
    "Time used": q => q.timeNs ? [time(q.timeNs), beneath(percent(recent.share(ofQueue(q, "timeNs"))))] : "–",
    "Wait p99": latency("queueWait"),
    "Run p99": latency("runTime"),
    "Peak": q => tally(q.peakDepth),
  });
}

export function showRunning({ now }) {
  showTable("running", now.running, {
    "Task": t => t.name ? given(t.name) : html("span", { class: "soft" }, "no name"),
    "Age": t => html("span", { class: t.ageNs >= LONG_TASK_NS ? "amber" : "" }, time(t.ageNs)),
    "State": t => t.suspended ? badge("suspended", "blue") : badge("running", "green"),
    "Queue": t => given(t.queue),
    "Tenant": t => given(t.tenant),
  }, {
    "ID": t => t.id || "–",
    "pprof": stackButton,
  });
}

export function showTenants(snapshots) {
  const { now, all } = snapshots;
  // A tenant is not in every snapshot, so its share is since it was first seen.
  const timeOf = t => s => s.tenants.find(other => other.name === t.name && other.queue === t.queue)?.timeNs;
  byId("tenants-section").hidden = !all.some(s => s.tenants.length);
  showTable("tenants", now.tenants, {
    "Tenant": t => given(t.name),
    "Share": t => shareBar(snapshots.recentWith(timeOf(t)).share(timeOf(t))),
    "Queue": t => given(t.queue),
  }, {
    "Weight": t => t.weight,
    "Queued": t => tally(t.queued),
    "Time used": t => time(t.timeNs),
  });
}

export function showWorkers({ now, latest }) {
  const rate = (field, i) => latest.rate(s => s.workers[i]?.[field] ?? 0);
  const each = field => (_, i) => tally(rate(field, i));
  showTable("workers", now.workers, {
    "Worker": (_, i) => i,
    "State": w => w.retired ? badge("retired", "soft") : w.active ? badge("active", "green") : badge("idle", "soft"),
    "Busy": (_, i) => shareBar(rate("busyNs", i) / SECOND),
  }, {
    "CPU": w => w.cpu < 0 ? "any" : w.cpu,
    "Tasks/s": each("tasks"),
    "Forks/s": each("forks"),
    "Steals/s": each("steals"),
    "Failed steals/s": each("failedSteals"),
    "Parks/s": each("parks"),
  });
}
