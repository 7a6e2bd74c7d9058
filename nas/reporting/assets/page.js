"use strict";
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const trials = new Map(report.trials.map((trial) => [trial.key, trial]));
const pins = report.trials.filter((trial) => trial.pinned);
const rows = [...byId("trials").tBodies[0].rows];
const [blue, orange] = report.colours;
let shown;

// Plotly reads tags in any text that it is given.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

async function plot(id, figure) {
  const element = byId(id);
  if (!element) return;
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: `${report.name}-${id}` },
  };
  const { data, layout } = structuredClone(figure);
  await Plotly.newPlot(element, data, layout, config);
  element.on("plotly_click", ({ points }) => choose(points[0].customdata));
}

function layoutWith(xTitle, yTitle) {
  const layout = structuredClone(report.layout);
  layout.xaxis.title.text = xTitle;
  layout.yaxis.title.text = yTitle;
  return layout;
}

function offer(id, names, selected, show) {
  const select = byId(id);
  select.replaceChildren(...names.map((name, index) => new Option(name, index, false, index === selected)));
  select.onchange = () => show(Number(select.value));
  show(selected);
}

function showView(index) {
  document.querySelectorAll("[role=tab]").forEach((tab, each) => tab.setAttribute("aria-selected", each === index));
  document.querySelectorAll(".view").forEach((view, each) => (view.hidden = each !== index));
  const axes = report.views[index];
  const titles = axes.map((axis) => axis.title);
  for (const [side, usual] of [["left", 0], ["right", axes.length - 2]]) {
    const kept = titles.indexOf(byId(`axis-${side}`).selectedOptions[0]?.text);
    offer(`axis-${side}`, titles, kept < 0 ? usual : kept, (axis) => plot(`plot-${side}`, axes[axis].figure));
  }
}

function showSetting(index) {
  const { name, values } = report.settings[index];
  const layout = layoutWith(asText(name), "Short-run error, %");
  layout.showlegend = false;
  layout.yaxis2 = { ...layout.yaxis, title: { text: "Latency in ms", standoff: 8 }, domain: [0, 0.47] };
  layout.yaxis.domain = [0.53, 1];
  layout.xaxis.anchor = "y2";
  const trace = (field, color, yaxis) => ({
    x: values,
    y: report.trials.map((trial) => trial[field]),
    customdata: report.trials.map((trial) => trial.key),
    hovertext: report.trials.map((trial) => asText(trial.name)),
    hovertemplate: "%{hovertext}<br>%{y}<extra></extra>",
    mode: "markers",
    marker: { color, size: trials.size < 200 ? 8 : 4, opacity: 0.8 },
    yaxis,
  });
  plot("setting-plot", { data: [trace("first_error", blue, "y"), trace("latency", orange, "y2")], layout });
}

function svgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// `style` gives the fill and the tooltip of a link, from its block, its reader and its place among the sources.
function drawBlocks(id, blocks, style) {
  byId(id).replaceChildren(...blocks.map(({ sources, caption }, block) => {
    const side = Math.max(sources.length, 7);
    const svg = svgElement("svg", { viewBox: `0 ${sources.length - side} ${side} ${side}`, role: "img" });
    sources.forEach((read, reader) => {
      for (let source = 0; source <= reader; source++) {
        const place = read.indexOf(source);
        const { tip = "", ...fill } = place < 0 ? { fill: "#eef1f4" } : style(block, reader, place);
        const cell = svg.appendChild(svgElement("rect", { x: source, y: reader, width: 0.88, height: 0.88, rx: 0.12, ...fill }));
        if (place >= 0) cell.appendChild(svgElement("title", {})).textContent = `reader ${reader + 1} reads node ${source}${tip}`;
      }
    });
    const figure = document.createElement("figure");
    figure.append(svg, Object.assign(document.createElement("figcaption"), { textContent: `Block ${block + 1}: ${caption}` }));
    return figure;
  }));
}

function drawWiring(id, trial, other) {
  drawBlocks(id, trial.blocks, (block, reader, place) => {
    const ours = trial.blocks[block].sources;
    const theirs = other?.blocks[block]?.sources;
    const isOwn = theirs?.length === ours.length && !theirs[reader].includes(ours[reader][place]);
    return { fill: isOwn ? orange : blue };
  });
}

function showWirings() {
  const pin = pins[byId("pin").value];
  drawWiring("panel-wiring", shown, pin);
  if (pin) drawWiring("pin-wiring", pin, shown);
  byId("panel-pin").hidden = !pin;
}

function showRun(run) {
  byId("panel-run").hidden = !run;
  if (!run) return;
  byId("run-caption").textContent = run.caption;
  drawBlocks("run-weights", shown.blocks, (block, reader, place) => {
    const weights = run.link_weights[block][reader];
    if (!weights.length) return { fill: "#c5ccd4", tip: ": no weights" };
    return { fill: blue, "fill-opacity": 0.05 + 0.95 * (weights[place] / Math.max(...weights)) ** 2, tip: `: ${weights[place]}` };
  });
  const table = byId("run-classes");
  table.replaceChildren();
  for (const cells of [Object.keys(run.classes[0]), ...run.classes.map(Object.values)]) {
    const tag = table.rows.length ? "td" : "th";
    table.insertRow().append(...cells.map((textContent) => Object.assign(document.createElement(tag), { textContent })));
  }
}

function showTrial(key) {
  shown = trials.get(key);
  rows.forEach((row, index) => row.classList.toggle("chosen", report.trials[index] === shown));
  byId("panel-name").textContent = `Trial ${shown.number}: ${shown.name}`;
  byId("panel-costs").textContent = [shown.costs, shown.note].filter(Boolean).join(" · ");
  byId("panel-command").textContent = shown.command;
  byId("copy").textContent = "Copy";
  showWirings();
  showRun(shown.run);
  const curves = [["short run", shown.curve, blue], ["retrained", shown.run?.curve ?? [], orange]];
  const data = curves.filter(([, y]) => y.length).map(([name, y, color]) => (
    { name, y, x: y.map((_, index) => (100 * (index + 1)) / y.length), mode: y.length > 1 ? "lines" : "markers", line: { color } }
  ));
  byId("panel-curve").parentElement.hidden = !data.length;
  if (data.length) plot("panel-curve", { data, layout: layoutWith("Share of the training, %", "Training loss") });
}

function choose(key) {
  if (!trials.has(key)) return;
  showTrial(key);
  byId("panel").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function sortBy(header, field) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const order = rows.map((row, index) => [report.trials[index][field], row]);
  order.sort(([a], [b]) => (a === null) - (b === null) || direction * (a > b ? 1 : a < b ? -1 : 0));
  byId("trials").tBodies[0].append(...order.map(([, row]) => row));
}

["number", "name", "error", "latency", "params", "macs", "train_seconds", "epochs", "note"].forEach((field, index) => {
  const header = byId("trials").tHead.rows[0].cells[index];
  header.onclick = () => sortBy(header, field);
});
rows.forEach((row, index) => {
  row.onclick = () => choose(report.trials[index].key);
  row.onkeydown = (event) => event.key === "Enter" && row.click();
});
document.querySelectorAll("[role=tab]").forEach((tab, index) => (tab.onclick = () => showView(index)));
if (report.views.length) showView(0);
if (report.firstShown) {
  offer("pin", pins.map((pin) => pin.name), pins.length - 1, () => shown && showWirings());
  showTrial(report.firstShown);
  byId("copy").onclick = () => {
    getSelection().selectAllChildren(byId("panel-command"));
    // Unlike the clipboard API, this works in a page served over plain http, and without a prompt.
    if (document.execCommand("copy")) byId("copy").textContent = "Copied";
  };
}
if (report.settings.length) offer("setting", report.settings.map((setting) => setting.name), 0, showSetting);
plot("effects", report.effects);
plot("progress", report.progress);
