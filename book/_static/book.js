// What the book's pages do beyond the theme: wide tables and formulas, figures, search and printing.

const MAX_UNBROKEN_LABEL = 12; // characters; a crowded table would break them at every hyphen
const MAX_PINNED_SHARE = 0.6; // of a table's box; wider row labels would leave no room for values

// Keep the row labels in view while a table scrolls, and return their width.
function pinRowLabels(table, box) {
  const cells = [...table.querySelectorAll("td, th")];
  cells.forEach((cell) => cell.classList.remove("pinned"));
  // pandas writes its labels as th. In a Markdown table they are the first column.
  const firstValue = table.querySelector("tbody th + td") ?? table.querySelector("tbody td + td");
  if (!firstValue || box.scrollWidth <= box.clientWidth + 1) return 0;
  const tableLeft = table.getBoundingClientRect().left;
  const width = firstValue.getBoundingClientRect().left - tableLeft;
  if (width > MAX_PINNED_SHARE * box.clientWidth) return 0;
  const rectangles = cells.map((cell) => cell.getBoundingClientRect());
  cells.forEach((cell, index) => {
    if (rectangles[index].right - tableLeft > width + 1) return;
    cell.classList.add("pinned");
    cell.style.left = `${rectangles[index].left - tableLeft}px`;
  });
  return width;
}

// A table wider than its box scrolls. Say so, and hide any number that an edge would cut short.
function watchTable(table) {
  const box = table.closest(".output, .pst-scrollable-table-container");
  if (!box) return;
  const cue = document.createElement("p");
  cue.className = "scroll-cue";
  cue.textContent = "More columns: scroll the table sideways ↔";
  box.before(cue);

  const numbers = [...table.querySelectorAll("td, th")].filter((cell) => /\d/.test(cell.textContent));
  for (const label of table.querySelectorAll("tbody th")) {
    if (label.textContent.length <= MAX_UNBROKEN_LABEL) label.style.whiteSpace = "nowrap";
  }
  let pinnedWidth = 0;
  function markCutCells() {
    const edges = box.getBoundingClientRect();
    const cut = numbers.map((cell) => {
      const { left, right, width } = cell.getBoundingClientRect();
      const crosses = (edge) => left < edge - 1 && edge + 1 < right;
      const fits = width < edges.width - pinnedWidth && !cell.matches(".pinned");
      const isUnderLabels = pinnedWidth > 0 && left < edges.left + pinnedWidth - 1;
      return fits && (isUnderLabels || crosses(edges.left) || crosses(edges.right));
    });
    numbers.forEach((cell, index) => cell.classList.toggle("cut", cut[index]));
  }
  box.addEventListener("scroll", markCutCells);
  const resizing = new ResizeObserver(() => {
    pinnedWidth = pinRowLabels(table, box);
    cue.hidden = box.scrollWidth <= box.clientWidth + 1;
    markCutCells();
  });
  resizing.observe(box);
  resizing.observe(table);
}

// A formula cut at its box's edge still reads as a formula, so shrink it until it fits.
function watchFormula(box) {
  const formula = box.querySelector("mjx-math");
  if (!formula) return;
  new ResizeObserver(() => {
    formula.style.fontSize = "";
    const ratio = box.clientWidth / formula.getBoundingClientRect().width;
    if (ratio < 1) formula.style.fontSize = `${Math.floor(98 * ratio)}%`;
  }).observe(box.parentElement);
}

window.addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  document.querySelectorAll(".bd-article div.math").forEach(watchFormula);
});

function makeEnlargeable(image) {
  const button = document.createElement("button");
  button.className = "enlarge";
  button.title = "Enlarge the figure";
  image.replaceWith(button);
  button.append(image);
  button.addEventListener("click", () => {
    const dialog = document.createElement("dialog");
    dialog.className = "enlarged";
    const close = document.createElement("button");
    close.textContent = "Close";
    dialog.append(close, Object.assign(new Image(), { src: image.src, alt: image.alt }));
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  });
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".bd-article table").forEach(watchTable);
  document.querySelectorAll(".bd-article img:not(a img)").forEach(makeEnlargeable);
});

// A search result quotes the first match on its page, which should be prose: no import, no LaTeX.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const toText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".cell_input").forEach((code) => code.remove());
    page.querySelectorAll(".math").forEach((formula) => formula.replaceWith("…"));
    return toText(page.documentElement.outerHTML, anchor);
  };
});

function openEnclosingFolds(element) {
  for (let fold = element?.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
}

// Sphinx links a hit in a page's text to the top of that page. Pass the query in the link, and go
// to the first paragraph that has the most of its words.
document.addEventListener("click", (event) => {
  const link = event.target.closest("#search-results a");
  const query = new URLSearchParams(location.search).get("q");
  if (link && query && !link.hash) link.search = new URLSearchParams({ match: query });
});
window.addEventListener("load", async () => {
  const searchWords = new URLSearchParams(location.search).get("match")?.toLowerCase().match(/\S+/g);
  if (!searchWords || location.hash) return;
  await window.MathJax?.startup?.promise; // formulas change the height of what lies above
  const stems = searchWords.map((word) => new Stemmer().stemWord(word).replace(/i$/, ""));
  const countWords = (block) =>
    stems.filter((stem) => block.textContent.toLowerCase().includes(stem)).length;
  const findMatch = (selector) =>
    [...document.querySelectorAll(`.bd-article :is(${selector})`)]
      .filter(countWords)
      .sort((first, second) => countWords(second) - countWords(first))[0];
  const match = findMatch("h1, h2, h3, p, dt") ?? findMatch("tr, pre");
  openEnclosingFolds(match);
  match?.scrollIntoView({ behavior: "instant", block: "center" });
});

// On a phone the page's contents are a dialog, which would go on covering the chosen section.
document.addEventListener("click", (event) => {
  event.target.closest("dialog a[href^='#']")?.closest("dialog").close();
});

// Paper is white and has no toggles. Every fold opens, except the code behind a visible result.
window.addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const theme = dataset.theme;
  const folds = document.querySelectorAll("details:not([open], .tag_hide-input details, nav details)");
  dataset.theme = "light";
  folds.forEach((fold) => (fold.open = true));
  function restore() {
    dataset.theme = theme;
    folds.forEach((fold) => (fold.open = false));
  }
  window.addEventListener("afterprint", restore, { once: true });
});
