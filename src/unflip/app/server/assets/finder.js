// The box in which typing finds any class, or adds one.

import { byId, element } from "./dom.js";

const MOST_MATCHES = 50;
const [search, list] = [byId("search"), byId("matches")];
const plain = (text) => text.toLowerCase().replace(/[\s_]+/g, " ").trim();
const fold = (text) => plain(text.normalize("NFKD").replace(/\p{M}/gu, ""));

// The classes that hold every typed word: the very name first, then those that begin so.
function matching(classes, typed) {
  const wanted = fold(typed);
  const rank = ({ name, folded }) =>
    name === typed ? 0 : folded === wanted ? 1 : folded.startsWith(wanted) ? 2 : 3;
  return classes
    .filter(({ folded }) => wanted.split(" ").every((word) => folded.includes(word)))
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MOST_MATCHES);
}

// Calls `choose(name, isNew)`. Returns functions that set the classes and that empty the box.
export function setUpFinder(choose) {
  let classes = [];
  let selected = -1;

  function option(text, onclick, className = "") {
    return element("li", { role: "option", className, onclick }, text);
  }

  function select(at) {
    selected = at;
    [...list.children].forEach((item, place) => {
      item.id = `match-${place}`;
      item.ariaSelected = place === at;
    });
    search.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
    list.children[at]?.scrollIntoView({ block: "nearest" });
  }

  function show() {
    const typed = search.value.trim();
    const found = typed ? matching(classes, typed) : [];
    list.replaceChildren(...found.map(({ name }) => option(name, () => choose(name, false))));
    if (typed && !found.some(({ name }) => plain(name) === plain(typed))) {
      list.append(option(`Add “${typed}” as a new class`, () => choose(typed, true), "new"));
    }
    list.hidden = !typed;
    search.ariaExpanded = Boolean(typed);
    select(found.length ? 0 : -1); // Enter after a slip of the finger must not add a class
  }

  function clear() {
    search.value = "";
    search.blur();
    show();
  }

  search.addEventListener("input", show);
  search.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") select(Math.min(selected + 1, list.children.length - 1));
    else if (event.key === "ArrowUp") select(Math.max(selected - 1, 0));
    else if (event.key === "Enter") list.children[selected]?.click();
    else if (event.key === "Escape") clear();
    else return;
    event.preventDefault();
  });

  function setClasses(names) {
    const areKnown = names.length === classes.length && names.every((name, at) => name === classes[at].name);
    if (!areKnown) classes = names.map((name) => ({ name, folded: fold(name) }));
  }

  return { setClasses, clear };
}
