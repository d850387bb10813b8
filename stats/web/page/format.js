// Figures as text. NaN stands for "not known", and prints as a dash.

function scaled(value, units) {
  if (Number.isNaN(value)) return "–";
  const [size, unit] = units.findLast(([size]) => value >= size * 0.9995) ?? units[0];
  return Number((value / size).toPrecision(3)) + unit;
}

export const SECOND = 1e9;

export const count = n => scaled(n, [[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"], [1e12, "T"]]);

export const time = ns => scaled(ns, [
  [1, " ns"], [1e3, " µs"], [1e6, " ms"], [SECOND, " s"], [60 * SECOND, " min"], [3600 * SECOND, " h"], [86400 * SECOND, " d"],
]);

export const percent = share => Number.isNaN(share) ? "–" : Math.round(Math.min(share, 1) * 100) + "%";

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// moment gives the day too, unless that is today.
export const moment = date => date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
