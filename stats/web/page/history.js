// The last minute of snapshots, and the figures that come from comparing them.
// Time here is the runtime's uptime, which neither the network nor the
// browser's clock can disturb.

import { SECOND } from "./format.js";

export const WINDOW_NS = 60 * SECOND;

// Trouble is judged over this long, so that it can be read before it goes.
const RECENT_NS = 10 * SECOND;

export class Snapshots {
  all = []; // of one process, oldest first
  restart; // the last change of process, if there has been one since the page was opened

  // add appends a snapshot. afterGap says that some before it were missed.
  add(s, afterGap) {
    s.received = new Date();
    if (this.now && this.now.started !== s.started) {
      const at = new Date(s.received - s.uptimeNs / 1e6);
      // A process that is older than the last is no restart: several share the address.
      const isNewer = Date.parse(s.started) >= Date.parse(this.now.started);
      this.restart = { at, isNewer, times: (this.restart?.times ?? 0) + 1 };
    }
    if (this.now?.started !== s.started || this.now?.uptimeNs >= s.uptimeNs) this.all = [];
    for (const list of ["queues", "workers", "running", "tenants"]) s[list] ??= [];
    s.queueNamed = new Map(s.queues.map(q => [q.name, q]));
    s.tenantsOf = Map.groupBy(s.tenants, t => t.queue);
    s.afterGap = afterGap;
    this.all = [...this.all.filter(old => s.uptimeNs - old.uptimeNs <= WINDOW_NS), s];
  }

  get now() { return this.all.at(-1); }
  get recentOnes() { return this.all.filter(s => this.now.uptimeNs - s.uptimeNs <= RECENT_NS); }

  // step returns the interval that ends at snapshot i.
  step(i) { return new Interval(this.all[i].afterGap ? undefined : this.all[i - 1], this.all[i]); }

  get latest() { return this.step(this.all.length - 1); }
  get recent() { return this.recentWith(() => true); }
  get whole() { return new Interval(this.all[0], this.now); }

  // recentWith returns the interval since the first recent snapshot that passes a test.
  recentWith(test) { return new Interval(this.recentOnes.find(test), this.now); }
}

// An Interval lies between two snapshots. Its methods take a function that reads
// a counter or a histogram from a snapshot, and return NaN if they cannot tell.
class Interval {
  constructor(from, to) {
    this.from = from === to ? undefined : from;
    this.to = to;
    this.ns = to.uptimeNs - this.from?.uptimeNs;
  }

  // A counter that falls has started again, as does that of a queue made anew.
  rise(get) {
    const n = this.from ? get(this.to) - get(this.from) : NaN;
    return n >= 0 ? n : NaN;
  }

  rate(get) { return this.rise(get) / this.ns * SECOND; }

  // share returns the part of all workers' time that a counter of time grew by.
  share(get) { return this.rise(get) / this.ns / slots(this.to).length; }

  // busy counts slots alone: tasks can be active without one.
  get busy() { return this.share(s => s.workers.reduce((ns, w, i) => this.to.workers[i]?.retired ? ns : ns + w.busyNs, 0)); }

  // quantile estimates quantile q of what was added to a histogram.
  quantile(q, get) {
    let rank = q * this.rise(s => get(s)?.count ?? 0);
    if (Number.isNaN(rank)) return NaN;
    const before = new Map(get(this.from)?.buckets?.map(b => [b.maxNs, b.count]));
    for (const b of get(this.to).buckets ?? []) {
      const n = b.count - (before.get(b.maxNs) ?? 0);
      if (n > 0 && rank <= n) return b.minNs + (b.maxNs - b.minNs) * rank / n;
      rank -= n;
    }
    return NaN;
  }
}

export const slots = s => s.workers.filter(w => !w.retired);

// ofQueue reads a field of a queue from any snapshot. A queue starts from zero.
export const ofQueue = (q, field) => s => s.queueNamed.get(q.name)?.[field] ?? 0;
