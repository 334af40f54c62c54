// Building elements. Strings become text nodes, and never markup.

export const byId = (id) => document.getElementById(id);

/** `html("p.quiet", {title: "…"}, "text", child)`. Names that begin with -- are CSS variables. */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

function builder(namespace) {
  return (selector, attributes, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    if (classes.length) element.classList.add(...classes);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("--")) element.style.setProperty(name, value);
      else if (value !== false) element.setAttribute(name, value);
    }
    element.append(...present(children));
    return element;
  };
}

/** Replace the children if they differ. Focus returns to the new element with the same id. */
export function fill(parent, ...children) {
  const fresh = parent.cloneNode();
  fresh.append(...present(children));
  if (fresh.isEqualNode(parent)) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...fresh.childNodes);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

/** A list of terms, from `{term: value}`, without those that have no value. */
export function facts(values) {
  const rows = Object.entries(values).filter(([, value]) => value);
  return html(
    "dl",
    {},
    rows.map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]),
  );
}

/** Text of the user's, kept from reordering its neighbours. */
export const named = (text) => html("bdi", {}, text);

/** A form's text fields, trimmed, with null for the empty ones. */
export function valuesOf(form) {
  const texts = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  return Object.fromEntries(texts.map(([name, text]) => [name, text.trim() || null]));
}

/** A form's handler that keeps the browser from sending it. */
export const handled = (action) => (event) => {
  event.preventDefault();
  action(event);
};

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
