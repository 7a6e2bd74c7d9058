// Fills the page's places.

function showExhibit(exhibit) {
  return { figure: showFigure, table: showTable, choice: showChoice }[exhibit.kind](exhibit);
}

function showView({ plots, note, tables }) {
  byId("view-plot").replaceChildren(showChoice(plots));
  byId("view-note").textContent = note;
  byId("view-tables").replaceChildren(...tables.map(showTable));
}

if (report.views.length) byId("views").append(picker(report.views, report.views[report.firstView], showView));
if (report.networks.length) showNetwork(networks.get(report.named[0]) ?? report.networks[0]);
for (const place of document.querySelectorAll("[data-panel]")) place.append(...report.panels[place.dataset.panel].map(showExhibit));
for (const link of document.querySelectorAll("[data-network]")) link.onclick = () => openNetwork(link.dataset.network);
document.querySelectorAll("#answer .command").forEach(asCommand);
