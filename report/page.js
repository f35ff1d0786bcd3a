"use strict";

function compare(a, b) {
  return "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
}

function sortBy(head) {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = head.closest("table").tBodies[0];
  const rows = [...body.rows].sort((a, b) => sign * compare(a.cells[head.cellIndex], b.cells[head.cellIndex]));
  for (const row of rows) body.append(row);
}

for (const head of document.querySelectorAll("th")) head.addEventListener("click", () => sortBy(head));

// The overview has its rows in the order of the sessions below it.
const sessions = document.querySelectorAll(".session");
document.querySelectorAll("#overview tbody tr").forEach((row, index) =>
  row.addEventListener("click", () => {
    sessions[index].open = true;
    sessions[index].scrollIntoView();
  }),
);

document.getElementById("filter").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of document.querySelectorAll("tbody tr")) row.hidden = !row.textContent.toLowerCase().includes(wanted);
});
