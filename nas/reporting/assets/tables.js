// Tables that sort, and whose rows open their networks. Each is one stop for the Tab key: arrows move within it.

const FIRST_ROWS = 10;
const MORE_ROWS = 200;
const byName = new Intl.Collator("en", { numeric: true });

function showTable(table) {
  const order = table.rows.map((_, index) => index);
  const body = element("tbody");
  const more = button("", () => showRows(body.rows.length + MORE_ROWS));

  function showRows(count) {
    // Hiding one or two rows would save nothing.
    const shown = order.length - count > 3 ? order.slice(0, count) : order;
    body.replaceChildren(...shown.map((index, place) => tableRow(table, index, place === 0)));
    const left = order.length - shown.length;
    more.textContent = left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${left.toLocaleString("en")}` : `Show the other ${left}`;
    more.hidden = !left;
  }

  function sortBy(header, column) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    const [text, value] = [(index) => table.rows[index][column], (index) => table.values[index][column]];
    order.sort((a, b) => !text(a) - !text(b) || direction * (value(a) - value(b) || byName.compare(text(a), text(b))));
    showRows(body.rows.length);
  }

  const headers = table.columns.map(([title, isNumeric], column) => {
    const header = element("th", { scope: "col", className: isNumeric ? "number" : "" });
    header.append(button(title, () => sortBy(header, column)));
    return header;
  });
  showRows(FIRST_ROWS);
  const grid = element("table", { ariaLabel: table.title }, element("thead", {}, element("tr", {}, headers)), body);
  const shown = element("div", { className: "table" }, element("h3", {}, table.title), grid, more);
  shown.dataset.name = table.name;
  // A table too wide for its place becomes a list of cards, so that nothing is cut off.
  new ResizeObserver(() => requestAnimationFrame(() => {
    grid.classList.remove("cards");
    grid.classList.toggle("cards", grid.offsetWidth > shown.clientWidth);
  })).observe(shown);
  return shown;
}

function tableRow(table, index, isTabStop) {
  const cells = table.rows[index].map((text, column) => {
    const [title, isNumeric] = table.columns[column];
    const cell = element("td", { className: isNumeric ? "number" : "" }, title === "role" ? roleBadges(text.split(", ")) : text);
    cell.dataset.column = title;
    return cell;
  });
  const row = element("tr", {}, cells);
  if (!table.keys.length) return row;
  row.tabIndex = isTabStop ? 0 : -1;
  row.onclick = () => openNetwork(table.keys[index], table.view);
  row.onfocus = () => {
    row.parentElement.querySelector("[tabindex='0']").tabIndex = -1;
    row.tabIndex = 0;
  };
  row.onkeydown = (event) => {
    const { firstChild, lastChild } = row.parentElement;
    const target = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: firstChild, End: lastChild }[event.key];
    if (event.key === "Enter") row.click();
    if (target) event.preventDefault(), target.focus();
  };
  return row;
}

const roleBadges = (roles) =>
  present(roles).map((role) => {
    const badge = element("span", { className: "badge" }, role);
    badge.dataset.kind = role;
    return badge;
  });
