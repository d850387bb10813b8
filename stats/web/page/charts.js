// Line charts of the last minute. A series is a name, a color, and a function of
// the interval between two successive snapshots.

import { count, percent, time } from "./format.js";
import { WINDOW_NS } from "./history.js";
import { html, show, svg } from "./dom.js";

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
  const step = Math.ceil(decades / 4);
  const steps = Math.ceil(decades / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => 10 ** (low + i * step)),
    place: v => (exponent(v) - low) / (steps * step),
  };
}

const shareAxis = () => ({ ticks: [0, 0.5, 1], place: v => Math.min(v, 1) });

const perSecond = field => step => step.rate(s => s[field]);
const gauge = field => step => step.from ? step.to[field] : NaN;
const counts = (title, unit, ...series) => ({ title, unit, format: count, axis: linearAxis, series });
const times = (title, field) => ({ title, unit: "sampled", format: time, axis: logAxis, series: [
  ["p50", "blue", step => step.quantile(0.5, s => s[field])],
  ["p99", "amber", step => step.quantile(0.99, s => s[field])],
] });

const CHARTS = [
  counts("Throughput", "tasks a second",
    ["completed", "green", perSecond("completed")],
    ["failed", "red", perSecond("failed")],
    ["timed out", "amber", perSecond("timedOut")],
    ["canceled", "blue", perSecond("canceled")]),
  counts("Turned away", "a second",
    ["rejected", "red", perSecond("rejected")],
    ["dropped", "amber", perSecond("dropped")],
    ["shed", "blue", perSecond("shed")],
    ["expired", "violet", perSecond("expired")]),
  counts("Backlog", "now",
    ["queued", "blue", gauge("depth")],
    ["deferred", "amber", gauge("deferred")],
    ["suspended", "green", gauge("suspendedWorkers")],
    ["blocked", "violet", gauge("blockedWorkers")],
    ["producers", "red", gauge("producers")]),
  { title: "Busy", unit: "of the workers' time", format: percent, axis: shareAxis, series: [["busy", "blue", step => step.busy]] },
  times("Queue wait", "queueWait"),
  times("Run time", "runTime"),
  counts("Stealing", "a second", ["steals", "blue", perSecond("steals")], ["parks", "green", perSecond("parks")]),
  counts("Forks", "a second", ["forks", "blue", perSecond("forks")]),
];

// The lines of a chart differ in more than color.
const DASHES = ["none", "6 3", "1 3", "6 3 1 3", "12 4"];

const PLOT = { left: 54, right: 278, top: 8, bottom: 88 };

const stroke = ({ color, dashes }, d) => svg("path", { class: color, "stroke-dasharray": dashes, d });

function legend(lines, format) {
  return html("div", { class: "legend" }, ...lines.map(line => html("span", { class: line.color },
    svg("svg", { viewBox: "0 0 16 4", "aria-hidden": true }, stroke(line, "M1 2h14")),
    ` ${line.name} ${format(line.values.at(-1))}`)));
}

function chart({ title, unit, format, axis, series }, steps) {
  const { left, right, top, bottom } = PLOT;
  const lines = series.map(([name, color, get], i) => ({ name, color, dashes: DASHES[i], values: steps.map(get) }));
  const { ticks, place } = axis(lines.flatMap(line => line.values).filter(Number.isFinite));
  const x = i => right - (right - left) * (steps.at(-1).to.uptimeNs - steps[i].to.uptimeNs) / WINDOW_NS;
  const y = v => bottom - (bottom - top) * place(v);
  // A missing value breaks the line; "h0" makes a lone point visible.
  const path = values => values.map((v, i) =>
    Number.isFinite(v) ? `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x(i)} ${y(v)}h0` : "").join("");
  const gaps = steps.flatMap((step, i) => i > 0 && !step.from
    ? [svg("rect", { class: "gap", x: x(i - 1), y: top, width: x(i) - x(i - 1), height: bottom - top }, svg("title", {}, "no data"))]
    : []);

  return html("section", {},
    html("h2", {}, title, " ", html("small", {}, unit)),
    legend(lines, format),
    svg("svg", { class: "plot", viewBox: "0 0 280 104", role: "img", "aria-label": title + " over the last minute" },
      ...gaps,
      ...ticks.flatMap(v => [
        svg("line", { x1: left, x2: right, y1: y(v), y2: y(v) }),
        svg("text", { x: left - 6, y: y(v) + 3, "text-anchor": "end" }, format(v)),
      ]),
      svg("text", { x: left, y: 102 }, "a minute before"),
      svg("text", { x: right, y: 102, "text-anchor": "end" }, "latest"),
      ...lines.toReversed().map(line => stroke(line, path(line.values)))));
}

export function showCharts(snapshots) {
  const steps = snapshots.all.map((_, i) => snapshots.step(i));
  show("charts", ...CHARTS.map(each => chart(each, steps)));
}
