"use strict";
const PAGE = 25;
const [filters, text, stage, kind, matches, list, more] =
  ["filters", "text", "stage", "kind", "matches", "list", "more"].map((id) => document.getElementById(id));
const entries = Array.from(list.children, (item) => ({ item, words: item.textContent.toLowerCase() }));

function show(limit) {
  const words = text.value.toLowerCase().split(/\s+/);
  const found = entries.filter((entry) =>
    ["", entry.item.dataset.stage].includes(stage.value) &&
    ["", entry.item.dataset.kind].includes(kind.value) &&
    words.every((word) => entry.words.includes(word)));
  list.replaceChildren(...found.slice(0, limit).map((entry) => entry.item));
  list.hidden = !found.length;
  more.hidden = found.length <= limit;
  matches.textContent = `${found.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")} listed`;
}

filters.addEventListener("input", () => show(PAGE));
more.addEventListener("click", () => show(4 * list.children.length));
filters.hidden = false;
list.classList.add("paged");
show(PAGE);
