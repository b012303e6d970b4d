"use strict";

// Sorting, search and pagination of each .data-table.

const collator = new Intl.Collator(undefined, { numeric: true });

function initializeTable(container) {
  const body = container.querySelector("tbody");
  const headers = [...container.querySelectorAll("th")];
  const searchInput = container.querySelector("input");
  const moreButton = container.querySelector(".more");
  const status = container.querySelector("output");
  const pageSize = Number(container.dataset.pageSize);
  const initialRecords = [...body.rows].map((row) => ({ row, text: getSearchText(row) }));
  let records = initialRecords;
  let limit = pageSize;

  // Only the visible rows stay in the document, so an update lays out at most `limit` rows.
  function renderRows() {
    const terms = searchInput.value.toLowerCase().split(/\s+/);
    const matches = records.filter(({ text }) => terms.every((term) => text.includes(term)));
    const visibleRows = matches.slice(0, limit).map(({ row }) => row);
    for (const row of visibleRows) row.hidden = false;
    body.replaceChildren(...visibleRows);
    const matchCount = matches.length.toLocaleString("en");
    const prefix = matches.length > limit ? `First ${limit.toLocaleString("en")} of ` : "";
    status.value = `${prefix}${matchCount} column${matches.length === 1 ? "" : "s"}`;
    moreButton.hidden = matches.length <= limit;
  }

  function renderFirstPage() {
    limit = pageSize;
    renderRows();
    container.querySelector(".scroll").scrollTop = 0;
  }

  function sortByHeader(header, index) {
    const isDescending = header.ariaSort === "ascending";
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = isDescending ? "descending" : "ascending";
    records = sortRecords(initialRecords, index, isDescending ? -1 : 1);
    renderFirstPage();
  }

  headers.forEach((header, index) => {
    if (body.querySelector(`td:nth-child(${index + 1}).number`)) header.classList.add("number");
    header.addEventListener("click", () => sortByHeader(header, index));
  });
  searchInput.addEventListener("input", renderFirstPage);
  moreButton.addEventListener("click", () => {
    limit += pageSize;
    renderRows();
  });
  renderRows();
}

// Numeric cells are left out, so that a search for "12" finds "item_12" and not 0.12.
function getSearchText(row) {
  const cells = [...row.cells].filter((cell) => !cell.classList.contains("number"));
  return cells.map((cell) => cell.textContent).join("\n").toLowerCase();
}

// The sort is stable, and empty cells come last in both directions.
function sortRecords(records, index, sign) {
  const keyed = records.map((record) => {
    const cell = record.row.cells[index];
    return { record, key: cell.textContent, isNumber: cell.classList.contains("number") };
  });
  keyed.sort((a, b) => {
    if (!a.key || !b.key) return Number(!a.key) - Number(!b.key);
    return sign * (a.isNumber ? a.key - b.key : collator.compare(a.key, b.key));
  });
  return keyed.map(({ record }) => record);
}

document.querySelectorAll(".data-table").forEach(initializeTable);

window.addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
