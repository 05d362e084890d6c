// Users' text reaches the page through these alone, and always as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A class's name, in its own direction, which may wrap after an underscore.
export function className(text) {
  const parts = text.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]);
  return element("bdi", {}, ...parts.slice(0, -1));
}

export function count(n, noun) {
  const whole = Math.round(n);
  return `${whole.toLocaleString("en")} ${noun}${whole === 1 ? "" : "s"}`;
}
