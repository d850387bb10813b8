// The tables of queues, started tasks, tenants and workers.

import { SECOND, count, percent, plural, time } from "./format.js";
import { ofQueue } from "./history.js";
import { badge, bar, byId, html, showTable } from "./dom.js";
import { given } from "./names.js";
import { boundOf, ofTenant, recentRise } from "./tenants.js";
import { LONG_TASK_NS, badges } from "./trouble.js";
import { stackButton } from "./stack.js";

const tally = (n, color = "") => html("span", { class: n ? color : "soft" }, count(n));
const beneath = text => html("small", {}, text);
const total = (n, rate, color) => [tally(n, color), ...rate > 0 ? [beneath(count(rate) + "/s")] : []];
const shareBar = share => [bar(["blue", share]), percent(share)];

// room shows, for each priority, what takes the room that the queue's size gives it.
function room(q, now) {
  const size = q.size || Infinity;
  const bound = q.size ? count(q.size) : "∞";
  const line = ({ priority, queued, suspended, producers, full }) => html("div", {},
    bar([full ? "red" : "blue", queued / size], ["amber", suspended / size]),
    html("span", { class: full ? "red" : "" }, `${priority} ${count(queued + suspended)} / ${bound}${full ? " full" : ""}`),
    ...suspended && !q.external ? [beneath(`${count(queued)} queued, ${count(suspended)} suspended`)] : [],
    ...producers ? [beneath(`${plural(producers, "producer")} waiting`)] : []);
  const inLine = q.inLine ? [beneath(`${count(q.inLine)} in line for a key or limit`)] : [];
  const forTenants = q.tenantSize && now.tenantsOf.has(q.name) ? [beneath(`at most ${count(q.tenantSize)} for a tenant`)] : [];
  return [...q.levels?.length ? q.levels.map(line) : [`${count(q.depth)} queued`], ...inLine, ...forTenants];
}

export function showQueues({ now, latest, recent, whole }, troubles) {
  const troublesOf = Map.groupBy(troubles, t => t.queue);
  const ofRuntime = q => troubles.filter(t => t.state === "closing" || t.state === "paused" ||
    t.state === "stalled" && !q.paused && !q.external && (q.depth || q.producers || q.full));
  // Beside the room that is taken now, "full" must mean now.
  const ownOf = q => (troublesOf.get(q.name) ?? []).map(t => t.state === "full" && !q.full ? { ...t, state: "was full" } : t);
  const counter = (field, color) => q => total(q[field], latest.rate(ofQueue(q, field)), color);
  const latency = field => q => {
    const at = quantile => time(whole.quantile(quantile, ofQueue(q, field)));
    return [at(0.99), beneath("p50 " + at(0.5))];
  };
  showTable("queues", now.queues.toSorted((a, b) => troublesOf.has(b.name) - troublesOf.has(a.name)), {
    "Queue": q => [given(q.name), ...q.external ? [beneath("before the runtime")] : []],
    "State": q => badges([...ofRuntime(q), ...ownOf(q)], "open"),
    "Room taken": q => room(q, now),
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
    "Tenant": t => t.tenant ? given(t.tenant) : "–",
  }, {
    "ID": t => t.id || "–",
    "pprof": t => stackButton(t, now),
  });
}

// showTenants puts first those who are being turned away, then those who were, then the busiest.
export function showTenants(snapshots) {
  const { now, all, latest } = snapshots;
  const lost = new Map(now.tenants.map(t => [t, recentRise(snapshots, t, "rejected") + recentRise(snapshots, t, "shed")]));
  const order = (a, b) => lost.get(b) - lost.get(a) || b.rejected + b.shed - a.rejected - a.shed || b.timeNs - a.timeNs;
  const counter = (field, color) => t => total(t[field], latest.rate(ofTenant(t, field)), color);
  // A tenant is not in every snapshot, so its share is since it was first seen.
  const share = t => snapshots.recentWith(s => ofTenant(t, "timeNs")(s) !== undefined).share(ofTenant(t, "timeNs"));
  const inRuntime = cell => t => now.queueNamed.get(t.queue)?.external ? "–" : cell(t);
  byId("tenants-section").hidden = !all.some(s => s.tenants.length);
  showTable("tenants", now.tenants.toSorted(order), {
    "Tenant": t => given(t.name),
    "Queue": t => given(t.queue),
    "State": t => t.full ? badge("at its bound", "red") : lost.get(t) ? badge("turned away", "red") : badge("open", "green"),
    "Last refused by": t => t.rejected ? boundOf(t, now) : "–",
    "Share": inRuntime(t => shareBar(share(t))),
  }, {
    "Accepted": counter("submitted"),
    "Rejected": counter("rejected", "red"),
    "Shed": counter("shed", "red"),
    "Queued": t => tally(t.queued),
    "Weight": inRuntime(t => t.weight),
    "Time used": inRuntime(t => time(t.timeNs)),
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
