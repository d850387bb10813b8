// What is wrong. A trouble has a state, which is its word in the header, a color,
// a text, and the name of its queue if it has one.

import { SECOND, count, plural, time } from "./format.js";
import { WINDOW_NS, ofQueue } from "./history.js";
import { badge, byId, html, show } from "./dom.js";
import { given } from "./names.js";
import { boundOf, recentRise } from "./tenants.js";

// These two say when the page speaks up, and are matters of taste: long enough
// and many enough that a healthy service stays green.
export const LONG_TASK_NS = 10 * SECOND;
const FAILING_SHARE = 0.1;

// More would push the rest off a phone's screen. The tables have them all.
const MOST_LISTED = 6;
const MOST_NAMED = 3;

// findTrouble returns all that is wrong, the gravest first.
export function findTrouble(snapshots) {
  const { now, recent, recentOnes, restart } = snapshots;
  const eachQueue = find => now.queues.flatMap(q => find(q).map(found => ({ ...found, queue: q.name })));
  return [
    ...now.closing ? [amber("closing", "Accepted work is being finished, and new work is refused.")] : [],
    ...now.paused ? [amber("paused", "No task starts until the runtime is resumed.")] : [],
    ...stalled(now),
    ...eachQueue(q => rejecting(q, snapshots)),
    ...eachQueue(q => discarding(q, snapshots)),
    ...eachQueue(q => failing(q, recent)),
    ...eachQueue(q => full(q, recentOnes)),
    ...eachQueue(q => q.paused && !now.paused ? [amber("queue paused", `${count(q.depth)} queued.`)] : []),
    ...longTasks(now),
    ...restart?.isNewer && now.uptimeNs < WINDOW_NS ? [amber("restarted", `The service started again ${time(now.uptimeNs)} ago.`)] : [],
  ];
}

const red = (state, ...text) => ({ state, color: "red", text });
const amber = (state, ...text) => ({ state, color: "amber", text });
const lately = recent => `in the last ${Math.round(recent.ns / SECOND)} s`;

// The server measures a stall, by the rules of its liveness check.
function stalled(now) {
  if (!now.stalledNs) return [];
  if (now.pileUp) return [red("stalled", `No task has ended for ${time(now.stalledNs)}, while blocked workers have grown to ${count(now.blockedWorkers)}.`)];
  const heldUp = now.depth || now.producers
    ? `with ${roomTakers({ queued: now.depth, suspended: now.suspendedWorkers, producers: now.producers })}`
    : "while a queue is full";
  return [red("stalled", `Nothing has moved for ${time(now.stalledNs)}, ${heldUp}.`)];
}

// victims names the tenants of a queue whose counter has recently risen most. It
// gives each a sentence, which describe ends.
function victims(q, snapshots, field, describe) {
  const hit = (snapshots.now.tenantsOf.get(q.name) ?? []).map(t => ({ t, n: recentRise(snapshots, t, field) })).filter(({ n }) => n > 0);
  const more = hit.length - MOST_NAMED;
  return [
    ...hit.sort((a, b) => b.n - a.n).slice(0, MOST_NAMED).flatMap(({ t, n }) => [" ", given(t.name), ` ${describe(n, t)}.`]),
    ...more > 0 ? [` The table of tenants has ${more} more.`] : [],
  ];
}

function rejecting(q, snapshots) {
  const { now, recent } = snapshots;
  const rejected = recent.rise(ofQueue(q, "rejected"));
  if (!(rejected > 0)) return [];
  const offered = rejected + recent.rise(ofQueue(q, "submitted"));
  return [red("rejecting", `${count(rejected)} of ${count(offered)} submissions rejected ${lately(recent)}.`,
    ...victims(q, snapshots, "rejected", (n, t) => `was refused ${plural(n, "time")}, last by ${boundOf(t, now)}`))];
}

function discarding(q, snapshots) {
  const { recent } = snapshots;
  return [
    ["shedding", "shed", "after waiting for MaxDelay"],
    ["dropping", "dropped", "to make room"],
    ["expiring", "expired", "at the caller's deadline"],
  ].flatMap(([state, field, why]) => {
    const n = recent.rise(ofQueue(q, field));
    if (!(n > 0)) return [];
    const whose = field === "shed" ? victims(q, snapshots, field, lost => `lost ${count(lost)}`) : [];
    return [red(state, `${plural(n, "task")} ${field} ${why} ${lately(recent)}.`, ...whose)];
  });
}

function failing(q, recent) {
  const [completed, failed, timedOut] = ["completed", "failed", "timedOut"].map(field => recent.rise(ofQueue(q, field)));
  if (!((failed + timedOut) / (completed + failed + timedOut) >= FAILING_SHARE)) return [];
  return [amber("failing", `${count(failed)} failed, ${count(timedOut)} timed out and ${count(completed)} completed ${lately(recent)}.`)];
}

// A queue at its bound is full one moment and not the next, so it stays listed.
function full(q, recentOnes) {
  const then = recentOnes.findLast(ofQueue(q, "full"));
  if (!then) return [];
  const ago = recentOnes.at(-1).uptimeNs - then.uptimeNs;
  const is = ago ? `was full ${time(ago)} ago` : "is full";
  const levels = (then.queueNamed.get(q.name).levels ?? []).filter(level => level.full);
  const texts = levels.map(level => `priority ${level.priority} (size ${count(q.size)}) ${is}, with ` +
    (q.external ? `${count(level.queued + level.suspended)} under way` : roomTakers(level)));
  return [amber("full", (texts.join("; ") || "a priority " + is) + ".")];
}

function roomTakers({ queued, suspended, producers }) {
  return `${count(queued)} queued, ${count(suspended)} suspended and ${plural(producers, "producer")} waiting`;
}

function longTasks(now) {
  const long = now.running.filter(t => t.ageNs >= LONG_TASK_NS);
  if (!long.length) return [];
  const [{ name, suspended, ageNs }] = long;
  const others = long.length > 1 ? ` At least ${count(long.length - 1)} more started over ${time(LONG_TASK_NS)} ago.` : "";
  return [amber("long task", name ? given(name) : "A task with no name",
    ` started ${time(ageNs)} ago and is ${suspended ? "suspended" : "running"}.`, others)];
}

// badges returns a badge for each state among troubles, or one that says all is well.
export function badges(troubles, well) {
  const colors = new Map(troubles.map(t => [t.state, t.color]));
  return colors.size ? [...colors].flatMap(([state, color]) => [badge(state, color), " "]) : [badge(well, "green")];
}

export function showTrouble(troubles) {
  const more = troubles.length - MOST_LISTED;
  byId("trouble-section").hidden = !troubles.length;
  show("trouble",
    ...troubles.slice(0, MOST_LISTED).map(({ state, color, queue, text }) =>
      html("li", {}, badge(state, color), " ", html("span", {}, ...queue === undefined ? [] : [given(queue), ": "], ...text))),
    ...more > 0 ? [html("li", { class: "soft" }, `and ${more} more`)] : []);
}
