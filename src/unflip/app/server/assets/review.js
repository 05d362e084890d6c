// One row at a time. The next is shown only once the server has the answer on disk.

import { byId, className, count, element } from "./dom.js";
import { setUpFinder } from "./finder.js";
import { showProgress } from "./progress.js";

const POLL_MS = 500;
const LONG = 30; // characters, past which a cell takes a line of its own
const SHORT_NAME = 12;
const MOST_LABELLERS = 8;
const UNREACHABLE = "The server does not answer. Your earlier answers are saved; run unflip review again.";
const REASONS = {
  disputed: "Reviewers disagree",
  surprising: "An unusual answer",
  "left blank": "Left blank in a workbook",
  "class gone": "Its class is gone",
};

// The server keeps a tab's row for it, also over a reload.
const seat = (sessionStorage.seat ??= crypto.getRandomValues(new Uint32Array(3)).join("-"));
const reviewer = byId("reviewer");
reviewer.value = sessionStorage.reviewer ?? reviewer.value;
const finder = setUpFinder((name, isNew) => answer(isNew ? "new class" : "class", name));
const undoable = [];
let question = null;
let known = {}; // the last status
let historyLength = 30;
let nHistories = 0;

async function call(name, fields = {}) {
  const body = JSON.stringify({ seat, reviewer: reviewer.value.trim(), ...fields });
  const response = await fetch(name, { method: "POST", body }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// A problem stays on show until whatever reported it reports none.
const problems = {};
function report(source, text) {
  problems[source] = text;
  const shown = problems.action || problems.status || "";
  if (shown !== byId("problem").textContent) byId("problem").textContent = shown;
  byId("problem").hidden = !shown;
}

// Whatever may change the row on show takes its turn, in the order in which it was asked for.
let lastAction = Promise.resolve();
let nActions = 0;
function inTurn(action) {
  nActions += 1;
  const outcome = lastAction.then(action);
  lastAction = outcome.catch(() => {}).then(() => (nActions -= 1));
  return outcome;
}

function act(action) {
  inTurn(action).then(() => report("action", ""), (error) => report("action", error.message));
}

function showContent({ cells, picture }) {
  const isText = ([, text]) => text.length > LONG || cells.length === 1;
  const field = (cell) => {
    const parts = [element("dt", {}, cell[0]), element("dd", {}, cell[1])];
    return element("div", { className: isText(cell) ? "text" : "" }, ...parts);
  };
  const textsFirst = cells.toSorted((a, b) => isText(b) - isText(a));
  byId("content").replaceChildren(element("dl", {}, ...textsFirst.map(field)));
  if (picture) byId("content").prepend(element("img", { src: picture, alt: "The row's picture" }));
  byId("content").scrollTop = 0;
  byId("row-name").scrollIntoView({ block: "nearest" });
}

function showChoices({ choices, classes, answer: earlier }) {
  const areDigits = choices.every((name) => /^\d$/.test(name)); // then each is its own key
  const buttons = choices.map((name, at) => {
    const key = areDigits ? name : String((at + 1) % 10);
    const button = element("button", {}, element("kbd", { ariaHidden: true }, key), className(name));
    button.dataset.key = key;
    if (earlier) button.ariaPressed = earlier.label === name;
    button.addEventListener("click", () => answer("class", name));
    return button;
  });
  byId("choices").replaceChildren(...buttons);
  byId("choices").classList.toggle("short", choices.every((name) => name.length <= SHORT_NAME));
  // Beside a few of many classes, "none of these" would drop rows that only need another class.
  const [areAll, all] = [choices.length === classes.length, classes.length.toLocaleString("en")];
  byId("none").textContent = areAll ? "None of these" : `None of the ${all}`;
  byId("search").placeholder = areAll ? "Type to find a class, or to add one" : `Not here? Type to search all ${all} classes`;
  finder.setClasses(classes);
}

function showQuestion(next) {
  question = next;
  finder.clear();
  byId("controls").disabled = !next;
  byId("leave").hidden = !next?.answer;
  byId("undo").disabled = !undoable.length;
  byId("remark").replaceChildren(
    ...(next?.answer ? ["You answered ", said(next.answer)] : next?.is_again ? ["A second look"] : []),
  );
  if (next) {
    byId("row-name").textContent = `Row ${next.number}`;
    showContent(next);
    showChoices(next);
  } else {
    byId("row-name").textContent = known.is_learning ? "Choosing the next rows…" : "No row is left for you";
    byId("content").textContent = known.is_learning ? "" : "Press Finish to write the results.";
  }
}

function said({ kind, label }) {
  return label ? className(label) : element("bdi", {}, element("i", {}, kind));
}

function describeVotes(votes) {
  return [...Map.groupBy(votes, ([, label]) => label)].map(([label, alike]) => {
    const names = alike.slice(0, MOST_LABELLERS).map(([labeller]) => labeller);
    if (alike.length > MOST_LABELLERS) names.push("…");
    const labellers = element("span", { dir: "auto" }, names.join(", "));
    return element("small", {}, `${count(alike.length, "vote")} for `, className(label), " (", labellers, ")");
  });
}

// The given label is told only now, so that it cannot sway the answer.
function showSaved(saved) {
  const parts = [`Saved row ${saved.number}: `, said(saved), ". "];
  if (saved.given === saved.label) parts.push("Its label agrees.");
  else if (saved.given) parts.push("Its label was ", className(saved.given), ".");
  byId("saved").replaceChildren(...parts, ...describeVotes(saved.votes));
}

function answer(kind, label = "") {
  if (nActions) return; // its turn would come at a row that nobody has seen
  byId("undo").disabled = false; // a slip may be taken back while it is being saved
  act(async () => {
    const { row, round } = question;
    const reply = await call("answer", { row, round, kind, label }).catch((error) => {
      throw new Error(`That answer was not saved. ${error.message}`);
    });
    undoable.push({ row, reviewer: reviewer.value.trim() });
    known.is_learning = true;
    showSaved(reply.saved);
    showQuestion(reply.question);
  });
}

function undo() {
  const isEarly = nActions > 0;
  act(async () => {
    // It was meant for an answer that was then not saved, and not for the one before.
    if (isEarly && problems.action) throw new Error(problems.action);
    if (!undoable.length) return;
    const reply = await call("undo", undoable.at(-1));
    undoable.pop();
    byId("saved").textContent = `Took back the answer to row ${reply.question.number}.`;
    showQuestion(reply.question);
  });
}

const goOn = async () => showQuestion((await call("next")).question);

function reopen(row) {
  act(async () => {
    showQuestion((await call("reopen", { row })).question);
    byId("content").focus();
  });
}

const listed = {};
function showEntries(id, entries, describe) {
  const list = byId(id).querySelector("ol");
  // A click is lost if its button is replaced while it is down.
  if (listed[id] === JSON.stringify(entries)) return;
  listed[id] = JSON.stringify(entries);
  const focused = list.querySelector(":focus")?.value;
  list.replaceChildren(
    ...entries.map((entry) => {
      const glimpse = element("small", {}, `Row ${entry.number} · `, element("span", { dir: "auto" }, entry.glimpse));
      const properties = { value: entry.row, onclick: () => reopen(entry.row) };
      return element("li", {}, element("button", properties, describe(entry), glimpse));
    }),
  );
  list.querySelector(`[value="${focused}"]`)?.focus();
}

async function showHistory() {
  const turn = ++nHistories;
  const { answers, n_answers, again } = await call("history", { most: historyLength });
  if (turn !== nHistories) return; // a later one may have overtaken it
  showEntries("history", answers, said);
  byId("older").hidden = n_answers <= answers.length;
  showEntries("again", again, (entry) => REASONS[entry.reason] ?? entry.reason);
  byId("again").hidden = !again.length;
}

const renewHistory = () => showHistory().catch((error) => report("status", error.message));

async function poll() {
  try {
    const status = await call("status");
    if (status.revision !== known.revision) await showHistory();
    known = status;
    byId("tally").textContent = count(status.n_answers, "answer");
    if (status.progress) showProgress(status.progress);
    report("status", status.problem);
    if (!question) await inTurn(() => question ?? goOn());
  } catch (error) {
    report("status", error.message);
  }
  setTimeout(poll, POLL_MS);
}

async function finish() {
  const dialog = byId("results");
  const show = (title, text, isWorking) => {
    byId("results-title").textContent = title;
    byId("results-text").textContent = text;
    dialog.querySelector("progress").hidden = !isWorking;
    byId("finish").disabled = isWorking;
    if (!dialog.open) dialog.showModal();
  };
  show("Writing the results…", "The labels, the report and the model take in all the answers.", true);
  try {
    await lastAction;
    const { brief } = await call("finish");
    const leaving = "You may close this page, and stop the server with Ctrl-C.";
    show("The results are written", [...brief, "", leaving].join("\n"), false);
  } catch (error) {
    show("The results were not written", `${error.message}\nYour answers are saved.`, false);
  }
}

function onKey(event) {
  if (event.target.matches("input") || byId("results").open) return;
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  const isUndo = isShortcut ? event.key === "z" : event.key === "Backspace";
  if ((isShortcut || event.altKey) && !isUndo) return;
  const keyed = [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === event.key);
  const button = isUndo ? byId("undo") : event.key === "Escape" ? byId("leave") : keyed;
  if (button || event.key === "/") event.preventDefault();
  if (button) {
    if (!event.repeat && !button.hidden) button.click(); // a held key answers one row, not fifty
  } else if (/^[\p{L}/]$/u.test(event.key)) {
    byId("search").focus();
  }
}

for (const button of document.querySelectorAll("[data-kind]")) {
  button.addEventListener("click", () => answer(button.dataset.kind));
}
byId("undo").addEventListener("click", undo);
byId("leave").addEventListener("click", () => act(goOn));
byId("finish").addEventListener("click", finish);
byId("older").addEventListener("click", () => {
  historyLength *= 4;
  renewHistory();
});
reviewer.addEventListener("change", () => {
  sessionStorage.reviewer = reviewer.value = reviewer.value.trim() || reviewer.defaultValue;
  reviewer.blur();
  renewHistory();
});
// A double click would answer the next row too.
byId("controls").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
addEventListener("keydown", onKey);
poll();
