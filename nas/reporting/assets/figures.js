// Figures on the page: drawn in the system's theme, and again whenever their width changes.

const darkTheme = matchMedia("screen and (prefers-color-scheme: dark)");
const darkColours = new Map(report.darkColours);
const redraws = new WeakMap();
const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => redraws.get(target)()));

darkTheme.onchange = () => document.querySelectorAll(".plot").forEach((plot) => redraws.get(plot)());

// `controls` stand in place of its title.
function showFigure(figure, controls) {
  const plot = element("div", { className: "plot", role: "img", ariaLabel: figure.title });
  plot.style.height = `${figure.layout.height}px`;
  const reset = Object.assign(button("Reset zoom", () => zoomTo({})), { hidden: true });
  let zoom = {};

  function zoomTo(ranges) {
    [zoom, reset.hidden] = [ranges, !Object.keys(ranges).length];
    draw();
  }

  async function draw() {
    if (!plot.isConnected) return Plotly.purge(plot), resizing.unobserve(plot);
    if (!plot.clientWidth) return;
    const { data, layout } = forScreen(figure);
    for (const [axis, range] of Object.entries(zoom)) Object.assign(layout[axis], { range, autorange: false });
    Object.assign(layout, { title: {}, width: plot.clientWidth, height: plot.clientHeight });
    await Plotly.newPlot(plot, data, layout, { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false });
    plot.on("plotly_click", ({ points }) => openNetwork(points[0].customdata, figure.view));
    plot.on("plotly_clickannotation", ({ annotation }) => openNetwork(annotation.name, figure.view));
    plot.on("plotly_doubleclick", () => zoomTo({}));
    plot.on("plotly_relayout", (changes) => {
      const zoomed = Object.keys(changes).filter((key) => key.endsWith(".range[0]")).map((key) => key.split(".")[0]);
      if (zoomed.length) zoomTo({ ...zoom, ...Object.fromEntries(zoomed.map((axis) => [axis, plot.layout[axis].range])) });
    });
    await fit(plot);
  }

  // Plotly would take a swipe for a zoom. Kept from it, a swipe scrolls, and a tap still arrives as a click.
  plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  redraws.set(plot, draw);
  resizing.observe(plot);
  const tools = element("div", { className: "tools" }, reset, button("Save SVG", () => saveFigure(figure)));
  const head = element("figcaption", {}, controls ?? element("h3", {}, figure.title), tools);
  const shown = element("figure", {}, head, plot);
  shown.dataset.name = figure.name;
  return shown;
}

function forScreen({ data, layout }) {
  const themed = (_, value) => (darkTheme.matches && darkColours.get(value)) || value;
  const copy = JSON.parse(JSON.stringify({ data, layout }, themed));
  for (const trace of copy.data.filter((each) => each.customdata)) {
    trace.hovertext = trace.customdata.map((key) => networks.get(key).plotted);
  }
  return copy;
}

async function saveFigure(figure) {
  const filename = `${report.name}-${figure.name}`;
  Plotly.downloadImage(await forPrint(figure, figure.printSize), { format: "svg", filename, ...figure.printSize });
}

// What was last chosen under each label, so that a cost stays chosen from view to view.
const lastChoices = new Map();

function showChoice({ label: group, options }) {
  const slot = element("div", { className: "choice" });
  const choices = options.map(([label, figure]) => ({ group, label, figure }));
  const controls = element("div");
  const pick = ({ label, figure }) => {
    const focused = controls.querySelector(":focus");
    lastChoices.set(group, label);
    slot.replaceChildren(showFigure(figure, controls));
    focused?.focus();
  };
  controls.append(picker(choices, choices.find(({ label }) => label === lastChoices.get(group)) ?? choices[0], pick));
  return slot;
}
