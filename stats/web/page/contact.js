// Asking the server for snapshots, and knowing when it did not answer.

import { moment } from "./format.js";

const POLL_MS = 1000;
export const TIMEOUT_MS = 4000;

// A note of lost contact stays for as long as its gap is in the charts.
const NOTE_MS = 60_000;

// The page's own query is kept, as a proxy may need it.
export function snapshotURL() {
  const url = new URL(location.origin + location.pathname + location.search);
  url.searchParams.set("json", "");
  return url;
}

// ask returns a snapshot, or else a failure in plain words.
export async function ask() {
  let response;
  try {
    response = await fetch(snapshotURL(), { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) return { failure: `The server answers with status ${response.status}.` };
    const snapshot = await response.json();
    if (Number.isFinite(snapshot.uptimeNs)) return { snapshot };
  } catch (error) {
    if (!response || error.name === "TimeoutError") return { failure: "The server does not answer." };
  }
  return { failure: "The server answers with something else, perhaps a page to sign in." };
}

export class Contact {
  failure = ""; // of the last request
  #answered; // when a snapshot last came
  #closing = false; // whether it said so
  #outage; // the last that has ended

  // poll adds to snapshots for ever, while the page is visible, and calls
  // changed after each request.
  async poll(snapshots, changed) {
    for (let missed = false; ; await new Promise(resolve => setTimeout(resolve, POLL_MS))) {
      if (document.hidden) {
        missed = true;
        continue;
      }
      const { snapshot, failure = "" } = await ask();
      if (snapshot) {
        const now = new Date();
        const slept = now - this.#answered > POLL_MS + TIMEOUT_MS;
        if (this.failure && this.#answered) this.#outage = { from: this.#answered, to: now };
        snapshots.add(snapshot, missed || slept);
        this.#answered = now;
        this.#closing = snapshot.closing;
      }
      missed = !snapshot;
      this.failure = failure;
      changed();
    }
  }

  // note says what became of the contact. figures says when those on the page are from.
  note(figures) {
    if (this.failure && !this.#answered) return `${this.failure} Trying again.`;
    if (this.failure) {
      const since = moment(this.#answered);
      const age = figures ? ` The figures below are from ${moment(figures) === since ? "then" : moment(figures)}.` : "";
      return `No contact since ${since}${this.#closing ? ", when the runtime was closing" : ""}. ${this.failure}${age} Trying again.`;
    }
    const { from, to } = this.#outage ?? {};
    return Date.now() - to < NOTE_MS ? `There was no contact from ${moment(from)} to ${moment(to)}.` : "";
  }
}
