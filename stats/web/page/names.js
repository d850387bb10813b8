// Names that users chose. They may be long, and hold any character.

import { byId, html, show } from "./dom.js";

// A longer name is shown by its two ends, so that it takes two or three lines at most.
const LONGEST = 52;
const HEAD = 22;
const TAIL = 14;

// A control character would break the line, or not show at all.
const legible = text => text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

// whole shows a name, and keeps its direction of writing to itself.
export const whole = name => html("bdi", {}, legible(name));

// given is whole, but puts a button that shows the rest in place of a long name's middle.
export function given(name) {
  const characters = [...legible(name)];
  if (characters.length <= LONGEST) return whole(name);
  return html("bdi", {},
    characters.slice(0, HEAD).join(""),
    html("button", { type: "button", class: "more", "data-name": name, "aria-label": "Show the whole name" }, "…"),
    characters.slice(-TAIL).join(""));
}

export function handleNameButtons() {
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset.name) return;
    show("whole-name-text", whole(target.dataset.name));
    byId("whole-name").showModal();
  });
}
