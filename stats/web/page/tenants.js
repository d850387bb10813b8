// Tenants: what has lately happened to each, and by which bound.

import { count } from "./format.js";

// ofTenant reads a field of a tenant from any snapshot, or undefined if it is not listed there.
export const ofTenant = (t, field) => s => s.tenantsOf.get(t.queue)?.find(other => other.name === t.name)?.[field];

// recentRise returns by how much a counter that a tenant shares with its queue has
// recently risen. A snapshot lists few tenants, so the rise is from its last listing
// before that time, or from zero; it cannot exceed the queue's.
export function recentRise({ all, recent }, t, field) {
  if (!recent.from) return 0;
  const get = ofTenant(t, field);
  const listed = all.findLast(s => s.uptimeNs <= recent.from.uptimeNs && get(s) !== undefined);
  const before = listed && get(listed) <= t[field] ? get(listed) : 0;
  const ofItsQueue = recent.rise(s => s.queueNamed.get(t.queue)?.[field] ?? 0);
  return Math.min(t[field] - before, ofItsQueue || 0);
}

// boundOf puts the bound behind a tenant's last refusal into words.
export function boundOf(t, now) {
  const { size, tenantSize } = now.queueNamed.get(t.queue) ?? {};
  const of = n => n ? ` of ${count(n)}` : "";
  switch (t.refusedBy) {
    case "tenant": return "its own bound" + of(tenantSize);
    case "queue": return "the shared bound" + of(size);
    case "deferred": return "MaxDeferred";
    case "key": return "the line for a key";
    default: return "its context or a shutdown";
  }
}
