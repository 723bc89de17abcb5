// Only the body is sorted. Reference rows are in the foot, so they stay put.
for (const heading of document.querySelectorAll(".sortable th[scope=col]")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const isNumeric = [...table.tBodies[0].rows].some(
      (row) => "value" in row.cells[heading.cellIndex].dataset,
    );
    // The first click puts the highest figure or the first name on top. The next one reverses that.
    const previous = heading.getAttribute("aria-sort");
    const descending = previous ? previous === "ascending" : isNumeric;
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => {
      const cell = row.cells[heading.cellIndex];
      return cell.dataset.value ?? cell.textContent;
    };
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [key(first), key(second)];
      if (a === b) return 0;
      // Dashes stay last.
      if (a === "") return 1;
      if (b === "") return -1;
      const order = isNumeric ? a - b : a.localeCompare(b, "en", { numeric: true });
      return descending ? -order : order;
    });
    table.tBodies[0].append(...rows);
  });
}

// The columns that say which row it is stay in view, each beside the one before.
function pin(table) {
  const labels = Number(table.dataset.labels);
  table.style.setProperty("--labels", labels);
  for (const row of table.rows) {
    for (const cell of [...row.cells].slice(0, labels)) cell.classList.add("pinned");
  }
  let left = 0;
  for (const heading of table.querySelectorAll("th[scope=col].pinned")) {
    for (const row of table.rows) row.cells[heading.cellIndex].style.left = `${left}px`;
    left += heading.getBoundingClientRect().width;
  }
}

// A table that is cut off at a column's edge would look complete.
function showIfMore(scroller) {
  const hidden = scroller.scrollWidth - scroller.clientWidth;
  scroller.classList.toggle("has-more", hidden - scroller.scrollLeft > 1);
  scroller.classList.toggle("scrolls", hidden > 1);
}

const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const table = target.querySelector("table[data-labels]");
    if (table) pin(table);
    showIfMore(target);
  }
});
// The explorer adds tables whenever its view changes.
const watch = () => document.querySelectorAll(".scroll").forEach((each) => sizes.observe(each));
watch();
new MutationObserver(watch).observe(document.body, { childList: true, subtree: true });

function onScroll({ target }) {
  if (target.matches?.(".scroll")) showIfMore(target);
}
// Scroll events do not bubble, so they are caught on their way down.
addEventListener("scroll", onScroll, { capture: true });
