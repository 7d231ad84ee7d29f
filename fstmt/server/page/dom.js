// Building the page's elements. Texts become text nodes, and are never parsed as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const note = (text) => element("p", { className: "note" }, text);

export const errorMessage = (error) => element("p", { className: "error", role: "alert" }, error.message);

/** A box that scrolls sideways, by the keyboard too. */
export function scroller(label, child, className = "") {
  return element("div", { className: `wide ${className}`, tabIndex: 0, role: "group", ariaLabel: label }, child);
}

/** One of the server's pictures of a lattice, in which it has escaped the words. */
export function drawing(svg) {
  return scroller("Lattice", new DOMParser().parseFromString(svg, "image/svg+xml").documentElement, "drawing");
}

/** The list items for what a reviewer should know about a result. */
export function listRemarks({ match, quality, warnings, flags = [] }) {
  const facts = [match && `${match.percent}% match in ${match.origin}`, quality >= 0 && `quality ${Math.round(quality)}`];
  return [
    ...facts.filter(Boolean).map((fact) => element("li", { className: "fact" }, fact)),
    ...[...warnings, ...flags].map(({ message }) => element("li", {}, message)),
  ];
}

/** Move the focus among `items` by the arrow keys, Home and End. */
export function moveFocus(event, items) {
  const at = items.indexOf(document.activeElement);
  const step = getComputedStyle(event.currentTarget).direction === "rtl" ? -1 : 1;
  const places = { ArrowRight: at + step, ArrowLeft: at - step, ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 };
  if (event.key in places) {
    event.preventDefault();
    items.at(places[event.key] % items.length)?.focus();
  }
}
