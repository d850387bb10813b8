// Elements. Strings enter the document as text nodes and attribute values only.

export const byId = id => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const badge = (text, color) => html("span", { class: "badge " + color }, text);

// bar shows shares of a whole side by side. Each part is a color and a share.
export function bar(...parts) {
  let x = 0;
  return svg("svg", { class: "bar", viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true },
    ...parts.map(([color, share]) => {
      const width = Math.min(share || 0, 1);
      x += width;
      return svg("rect", { class: color, x: x - width, width, height: 1 });
    }));
}

// show gives an element new content, and touches only what differs. So focus,
// scrolling and a screen reader's place survive, and a status is announced only
// when it changes.
export function show(id, ...children) {
  patch(byId(id), html("div", {}, ...children));
}

function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, i) => {
    const present = old.childNodes[i];
    if (!present) {
      old.append(node);
    } else if (present.nodeName !== node.nodeName) {
      present.replaceWith(node);
    } else if (node instanceof Text) {
      if (present.data !== node.data) present.data = node.data;
    } else {
      copyAttributes(present, node);
      patch(present, node);
    }
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function copyAttributes(to, from) {
  for (const name of to.getAttributeNames()) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) if (to.getAttribute(name) !== value) to.setAttribute(name, value);
}

// showNote shows a line of text, or hides its element if there is none.
export function showNote(id, text) {
  show(id, text);
  byId(id).hidden = !text;
}

// showTable shows a row for each item. Columns map a heading to a function that
// returns the cell's content. The first names the row, and those in words are
// set to the left.
export function showTable(id, items, words, figures) {
  const columns = Object.entries({ ...words, ...figures });
  const align = heading => heading in words ? "words" : "figure";
  const row = (item, i) => html("tr", {}, ...columns.map(([heading, cell], column) => column === 0
    ? html("th", { scope: "row", class: "words" }, ...[cell(item, i)].flat())
    : html("td", { class: align(heading), "data-heading": heading }, ...[cell(item, i)].flat())));
  const none = html("tr", {}, html("td", { colspan: columns.length, class: "words soft" }, "None now"));
  show(id,
    html("thead", {}, html("tr", {}, ...columns.map(([heading]) => html("th", { scope: "col", class: align(heading) }, heading)))),
    html("tbody", {}, ...items.length ? items.map(row) : [none]));
  fit(byId(id));
}

// fit turns the rows of a table that is too wide for its box into cards, which wrap.
// If the box scrolled sideways, its edge would cut figures: 132 would read as 1.
// Cards stay until the window changes, lest the layout flip with the figures.
function fit(table) {
  if (table.offsetWidth > table.parentNode.clientWidth) table.classList.add("cards");
}

let fittedWidth = innerWidth;

export function refitTables() {
  if (innerWidth === fittedWidth) return; // A phone's height changes as it scrolls.
  fittedWidth = innerWidth;
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("cards");
    fit(table);
  }
}
