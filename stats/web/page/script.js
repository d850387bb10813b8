// Everything shown is worked out here from successive snapshots. Strings enter
// the document as text nodes only.

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const WINDOW_NS = 60e9;

// The snapshots of the last minute, oldest first.
let snapshots = [];

// Figures. NaN stands for "not known yet", and prints as a dash.

function scaled(value, units) {
  if (Number.isNaN(value)) return "–";
  const [size, unit] = units.findLast(([size]) => value >= size * 0.9995) ?? units[0];
  return Number((value / size).toPrecision(3)) + unit;
}

const count = n => scaled(n, [[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"], [1e12, "T"]]);
const time = ns => scaled(ns, [[1, " ns"], [1e3, " µs"], [1e6, " ms"], [1e9, " s"], [60e9, " min"], [3600e9, " h"], [86400e9, " d"]]);
const percent = share => Number.isNaN(share) ? "–" : Math.round(Math.min(share, 1) * 100) + "%";

// rate returns by how much get(snapshot) rose each second from one snapshot to another.
function rate(get, from, to) {
  return from ? (get(to) - get(from)) / (to.uptimeNs - from.uptimeNs) * 1e9 : NaN;
}

// quantile estimates quantile q of what was added between two histograms.
function quantile(q, from, to) {
  const before = new Map(from?.buckets?.map(b => [b.maxNs, b.count]));
  let rank = q * (to.count - (from?.count ?? 0));
  for (const b of to.buckets ?? []) {
    const n = b.count - (before.get(b.maxNs) ?? 0);
    if (n > 0 && rank <= n) return b.minNs + (b.maxNs - b.minNs) * rank / n;
    rank -= n;
  }
  return NaN;
}

// Elements.

const byId = id => document.getElementById(id);

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const badge = state => html("span", "badge " + state, state);
const tally = (n, color = "") => html("span", n ? color : "zero", count(n));

function bar(share, text) {
  const fill = html("span", "");
  fill.style.width = percent(share || 0);
  return html("span", "", html("span", "bar", fill), text);
}

// table fills a table with a row for each item. Columns map a heading to a cell.
function table(id, items, columns) {
  const row = (tag, cells) => html("tr", "", ...cells.map(cell => html(tag, "", cell)));
  byId(id).replaceChildren(
    row("th", Object.keys(columns)),
    ...items.map((item, i) => row("td", Object.values(columns).map(cell => cell(item, i)))));
}

// Charts. A series is a name, a color and a function of two successive snapshots.

const perSecond = get => (from, to) => rate(get, from, to);
const quantiles = key => [
  ["p50", "blue", (from, to) => quantile(0.5, from[key], to[key])],
  ["p99", "amber", (from, to) => quantile(0.99, from[key], to[key])],
];

// An axis has the values of its grid lines, and places a value between 0 and 1.
function linearAxis(values) {
  const most = Math.max(2, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  const top = power * [1, 2, 3, 4, 6, 8, 10].find(step => step * power >= most);
  return { ticks: [0, top / 2, top], place: v => v / top };
}

function logAxis(values) {
  const exponent = v => Math.log10(Math.max(v, 1));
  const exponents = (values.length ? values : [1e3]).map(exponent);
  const low = Math.floor(Math.min(...exponents));
  const decades = Math.ceil(Math.max(...exponents) - low) || 1;
  const step = Math.ceil(decades / 5);
  const steps = Math.ceil(decades / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => 10 ** (low + i * step)),
    place: v => (exponent(v) - low) / (steps * step),
  };
}

const CHARTS = [
  { title: "Throughput", unit: "tasks a second", format: count, axis: linearAxis, series: [
    ["completed", "green", perSecond(s => s.completed)],
    ["errors", "red", perSecond(s => s.failed + s.canceled + s.timedOut)],
    ["rejected", "amber", perSecond(s => s.rejected)],
  ] },
  { title: "Queue wait", unit: "sampled", format: time, axis: logAxis, series: quantiles("queueWait") },
  { title: "Run time", unit: "sampled", format: time, axis: logAxis, series: quantiles("runTime") },
  { title: "Backlog", unit: "tasks", format: count, axis: linearAxis, series: [
    ["queued", "blue", (_, s) => s.depth],
    ["deferred", "amber", (_, s) => s.deferred],
    ["suspended", "green", (_, s) => s.suspendedWorkers],
  ] },
  { title: "Stealing", unit: "a second", format: count, axis: linearAxis, series: [
    ["steals", "blue", perSecond(s => s.steals)],
    ["parks", "green", perSecond(s => s.parks)],
  ] },
  { title: "Forks", unit: "a second", format: count, axis: linearAxis, series: [
    ["forks", "blue", perSecond(s => s.forks)],
  ] },
];

function chart({ title, unit, format, axis, series }) {
  const [left, right, top, bottom] = [52, 368, 8, 104];
  const points = snapshots.slice(1);
  const lines = series.map(([name, color, get]) => ({ name, color, values: points.map((s, i) => get(snapshots[i], s)) }));
  const { ticks, place } = axis(lines.flatMap(line => line.values).filter(Number.isFinite));
  const x = i => right - (right - left) * (points.at(-1).uptimeNs - points[i].uptimeNs) / WINDOW_NS;
  const y = v => bottom - (bottom - top) * place(v);
  // A missing value breaks the line; "h0" makes a lone point visible.
  const path = values => values.map((v, i) =>
    Number.isFinite(v) ? `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x(i)} ${y(v)}h0` : "").join("");

  return html("section", "",
    html("h2", "", title, " ", html("small", "", unit)),
    html("div", "legend", ...lines.map(line => html("span", line.color, `● ${line.name} ${format(line.values.at(-1) ?? NaN)}`))),
    svg("svg", { viewBox: "0 0 370 120", role: "img", "aria-label": title + " over the last minute" },
      ...ticks.flatMap(v => [
        svg("line", { x1: left, x2: right, y1: y(v), y2: y(v) }),
        svg("text", { x: left - 6, y: y(v) + 3, "text-anchor": "end" }, format(v)),
      ]),
      svg("text", { x: left, y: 118 }, "a minute ago"),
      svg("text", { x: right, y: 118, "text-anchor": "end" }, "now"),
      ...lines.toReversed().map(line => svg("path", { class: line.color, d: path(line.values) }))));
}

// The page.

function showTiles(last, now) {
  const workers = now.activeWorkers + now.idleWorkers;
  const tiles = [
    ["Completed a second", count(rate(s => s.completed, last, now)), `${count(now.completed)} of ${count(now.submitted)} submitted`],
    ["Busy", percent(rate(s => s.busyNs, last, now) / 1e9 / workers), `${now.activeWorkers} active, ${now.idleWorkers} idle`],
    ["Queued", count(now.depth), `${count(now.deferred)} deferred, ${count(now.pendingTimers)} timers`],
    ["Queue wait, p99", time(quantile(0.99, last?.queueWait, now.queueWait)), "p50 " + time(quantile(0.5, last?.queueWait, now.queueWait))],
    ["Steals a second", count(rate(s => s.steals, last, now)), `${count(now.steals)} in all`],
    ["Failed", count(now.failed), `${count(now.panicked)} panicked, ${count(now.retried)} retried`],
  ];
  byId("tiles").replaceChildren(...tiles.map(([name, value, detail]) =>
    html("div", "", html("dt", "", name), html("dd", "value", value), html("dd", "", detail))));
}

function showQueues(first, now) {
  const before = new Map(first?.queues?.map(q => [q.name, q]));
  const latency = (key, p) => q => time(quantile(p, before.get(q.name)?.[key], q[key]));
  table("queues", now.queues ?? [], {
    "Queue": q => html("bdi", "", q.name),
    "State": q => badge(q.paused ? "paused" : q.full ? "full" : "open"),
    "Depth": q => bar(q.depth / (q.size || q.peakDepth), `${count(q.depth)} / ${q.size ? count(q.size) : "∞"}`),
    "Peak": q => tally(q.peakDepth),
    "Completed": q => tally(q.completed),
    "Failed": q => tally(q.failed, "red"),
    "Canceled": q => tally(q.canceled),
    "Timed out": q => tally(q.timedOut, "red"),
    "Rejected": q => tally(q.rejected, "amber"),
    "Wait p50": latency("queueWait", 0.5),
    "Wait p99": latency("queueWait", 0.99),
    "Run p50": latency("runTime", 0.5),
    "Run p99": latency("runTime", 0.99),
  });
}

function showWorkers(last, now) {
  const rise = (key, i) => rate(s => s.workers?.[i]?.[key] ?? 0, last, now);
  const each = key => (_, i) => tally(rise(key, i));
  table("workers", now.workers ?? [], {
    "Worker": (_, i) => i,
    "State": w => badge(w.retired ? "retired" : w.active ? "active" : "idle"),
    "Busy": (_, i) => bar(rise("busyNs", i) / 1e9, percent(rise("busyNs", i) / 1e9)),
    "CPU": w => w.cpu < 0 ? "any" : w.cpu,
    "Tasks/s": each("tasks"),
    "Forks/s": each("forks"),
    "Steals/s": each("steals"),
    "Failed steals/s": each("failedSteals"),
    "Parks/s": each("parks"),
  });
}

function showState(state, note) {
  byId("state").className = "badge " + state;
  byId("state").textContent = state;
  byId("note").textContent = note;
  document.querySelector("main").classList.toggle("stale", state === "unreachable");
}

function show(now) {
  // Snapshots from a later uptime belong to a process that has since restarted.
  if (snapshots.at(-1)?.uptimeNs >= now.uptimeNs) snapshots = [];
  snapshots = [...snapshots.filter(s => now.uptimeNs - s.uptimeNs <= WINDOW_NS), now];
  const last = snapshots.at(-2);

  document.title = `${now.name} · pilfer`;
  byId("name").textContent = now.name;
  showState(now.closing ? "closing" : now.paused ? "paused" : "running", "up " + time(now.uptimeNs));
  showTiles(last, now);
  byId("charts").replaceChildren(...CHARTS.map(chart));
  showQueues(last && snapshots[0], now);
  showWorkers(last, now);
}

async function poll() {
  const url = new URL(location.origin + location.pathname + location.search);
  url.searchParams.set("json", "");
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error("HTTP " + response.status);
    show(await response.json());
  } catch (error) {
    showState("unreachable", `${error.message}; trying again`);
  }
}

for (;;) {
  if (!document.hidden) await poll();
  await new Promise(resolve => setTimeout(resolve, POLL_MS));
}
