// Adds sorting and filtering to reports that can already be read without it. A notebook runs this
// once for each report, so it declares nothing global and sets each report up only once.
(() => {
  "use strict";

  const collator = new Intl.Collator(undefined, { numeric: true });
  const FOLDED_LENGTH = 400;

  // The marks around each name keep a right-to-left one from reordering the sentence.
  const describeMixUp = (element, trueName, givenName, figures) => {
    const { relation } = element.closest(".matrix").dataset;
    return `“\u2068${trueName}\u2069” ${relation} “\u2068${givenName}\u2069”: ${figures}`;
  };

  function sortRows(body, column, direction) {
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[column];
      return { row, key: cell.dataset.value ?? cell.textContent };
    });
    const isNumeric = keyed.every(({ key }) => !Number.isNaN(Number(key)));
    const compare = isNumeric ? (a, b) => a - b : collator.compare;
    // Empty cells come last in either direction.
    keyed.sort((a, b) => (a.key === "") - (b.key === "") || direction * compare(a.key, b.key));
    body.replaceChildren(...keyed.map(({ row }) => row));
  }

  function setUpSorting(table) {
    for (const heading of table.tHead.rows[0].cells) {
      heading.addEventListener("click", () => {
        const isAscending = heading.getAttribute("aria-sort") !== "ascending";
        table.querySelector("[aria-sort]").removeAttribute("aria-sort");
        heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
        sortRows(table.tBodies[0], heading.cellIndex, isAscending ? 1 : -1);
        table.dispatchEvent(new Event("sorted"));
      });
    }
  }

  // A long text shows its first lines and a button for the rest, unless the search found it.
  function foldLongTexts(texts, words) {
    for (const text of texts) {
      if (text.textContent.length <= FOLDED_LENGTH) continue;
      let button = text.parentElement.querySelector(".unfold");
      if (!button) {
        button = Object.assign(document.createElement("button"), { className: "unfold" });
        button.addEventListener("click", () => unfold(text, button.ariaExpanded !== "true"));
        text.after(button);
      }
      unfold(text, words.some((word) => text.textContent.toLowerCase().includes(word)));
    }
  }

  function unfold(text, isOpen) {
    text.classList.toggle("folded", !isOpen);
    text.nextElementSibling.ariaExpanded = isOpen;
  }

  // Returns a function that shows one mix-up's rows, or null if no rows are listed.
  function setUpSuspects(root) {
    const section = root.querySelector(".suspects");
    const table = section.querySelector("table");
    if (!table) return null;
    const control = (name) => section.querySelector(`[name=${name}]`);
    const [search, given, suggested, more] = ["search", "given", "suggested", "more"].map(control);
    const body = table.tBodies[0];
    const textOf = (row) => [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase();
    const searched = new Map([...body.rows].map((row) => [row, textOf(row)]));
    const atOnce = Number(section.dataset.atOnce);
    let limit = atOnce;
    let chosenFigures = "";

    // A narrow screen shows each cell under its column's name.
    function nameCells(row) {
      const headings = table.tHead.rows[0].cells;
      for (const cell of row.cells) cell.dataset.column = headings[cell.cellIndex].textContent;
    }

    function show() {
      const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
      let count = 0;
      for (const row of [...body.rows]) {
        const matches =
          [given, suggested].every(({ name, value }) => !value || value === row.dataset[name]) &&
          words.every((word) => searched.get(row).includes(word));
        row.hidden = !matches || ++count > limit;
        if (!row.hidden) nameCells(row);
      }
      const texts = [...body.querySelectorAll("tr:not([hidden]) .long > div")];
      foldLongTexts(texts, words);
      const [shown, all] = [Math.min(count, limit), count].map((n) => n.toLocaleString("en"));
      const none = chosenFigures ? section.dataset.noneListed : "No listed row matches.";
      const tally = count ? `Showing ${shown} of ${all} listed.` : none;
      section.querySelector("[role=status]").textContent = chosenFigures + tally;
      more.hidden = count <= limit;
    }

    function filter(figures = "") {
      chosenFigures = figures;
      limit = atOnce;
      root.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
      show();
    }

    function choose(suggestedCode, givenCode, figures) {
      search.value = "";
      suggested.value = suggestedCode;
      given.value = givenCode;
      filter(figures);
    }

    section.addEventListener("input", () => filter());
    // After Back, a browser fills the controls in again and sends no input event.
    addEventListener("pageshow", () => setTimeout(show));
    table.addEventListener("sorted", show);
    control("clear").addEventListener("click", () => choose("", ""));
    more.addEventListener("click", () => {
      limit *= 3;
      show();
    });
    show();

    return (suggestedCode, givenCode, figures) => {
      choose(suggestedCode, givenCode, `${figures}. `);
      const heading = section.querySelector("h2");
      heading.focus({ preventScroll: true });
      heading.scrollIntoView();
    };
  }

  // The heat map is one stop for the Tab key; the arrow keys move within it.
  function setUpHeatMap(table, readout, showMixUp) {
    const rows = table.tBodies[0].rows;
    const headings = table.tHead.rows[0].cells;
    const place = (cell) => [cell.parentElement.sectionRowIndex + 1, cell.cellIndex];
    const describe = (cell) => {
      const [trueName, givenName] = place(cell).map((at) => headings[at].title);
      return describeMixUp(cell, trueName, givenName, cell.title);
    };
    const onCell = (type, handle) =>
      table.tBodies[0].addEventListener(type, (event) => {
        const cell = event.target.closest("td");
        if (cell) handle(cell, event);
      });

    function activate(cell) {
      const [trueCode, givenCode] = place(cell).map((at) => headings[at].dataset.code);
      if (!showMixUp || trueCode === givenCode) return; // no suspect lies on the diagonal
      showMixUp(trueCode, givenCode, describe(cell));
      cell.setAttribute("aria-selected", "true");
    }

    for (const cell of table.querySelectorAll("tbody td")) cell.tabIndex = -1;
    rows[0].cells[1].tabIndex = 0;
    onCell("click", activate);
    onCell("mouseover", (cell) => (readout.textContent = describe(cell)));
    onCell("focusin", (cell) => {
      table.querySelector("[tabindex='0']").tabIndex = -1;
      cell.tabIndex = 0;
      readout.textContent = describe(cell);
    });
    onCell("keydown", (cell, event) => {
      const [row, column] = place(cell);
      const target = {
        ArrowUp: [row - 1, column],
        ArrowDown: [row + 1, column],
        ArrowLeft: [row, column - 1],
        ArrowRight: [row, column + 1],
        Home: [row, 1],
        End: [row, rows.length],
      }[event.key];
      if (target) rows[target[0] - 1]?.cells[target[1]]?.focus();
      else if (event.key === "Enter" || event.key === " ") activate(cell);
      else return;
      event.preventDefault();
    });
  }

  for (const root of document.querySelectorAll(".unflip:not([data-ready])")) {
    root.dataset.ready = "";
    for (const element of root.querySelectorAll("[data-needs-script]")) element.hidden = false;
    root.querySelectorAll("table.list:has(thead)").forEach(setUpSorting);
    const showMixUp = setUpSuspects(root);
    const heatMap = root.querySelector(".heat");
    if (heatMap) setUpHeatMap(heatMap, root.querySelector(".readout"), showMixUp);
    for (const button of root.querySelectorAll(".mix-ups button")) {
      const { suggested, given } = button.dataset;
      const parts = [...button.querySelectorAll("bdi, small")].map((part) => part.textContent);
      const figures = describeMixUp(button, ...parts);
      button.addEventListener("click", () => showMixUp?.(suggested, given, figures));
    }
  }
})();
