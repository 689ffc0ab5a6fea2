// Sorting and filtering. Without scripts, the page still shows every row, best first.
for (const section of document.querySelectorAll("section.task")) {
  const table = section.querySelector("table.board");
  const body = table.querySelector("tbody:last-of-type");
  const rows = [...body.rows];

  for (const heading of table.tHead.querySelectorAll("th")) {
    heading.querySelector("button").addEventListener("click", () => {
      const opposite = { ascending: "descending", descending: "ascending" };
      const order = opposite[heading.ariaSort] ?? heading.dataset.first;
      for (const other of table.tHead.querySelectorAll("th")) other.ariaSort = null;
      heading.ariaSort = order;
      const key = (row) => row.cells[heading.cellIndex].dataset.sort;
      const compare = heading.classList.contains("number")
        ? (a, b) => key(a) - key(b)
        : (a, b) => key(a).localeCompare(key(b), "en", { numeric: true });
      const sign = order === "ascending" ? 1 : -1;
      const valued = rows.filter(key).sort((a, b) => sign * compare(a, b));
      body.append(...valued, ...rows.filter((row) => !key(row)));
    });
  }

  section.querySelector("input[type=search]").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const names = `${row.cells[1].textContent} ${row.cells[2].textContent}`.toLowerCase();
      row.hidden = !row.classList.contains("baseline") && !words.every((word) => names.includes(word));
    }
  });
}
