// What depends on a plot's size and zoom: the ticks of its log axes, and where its labels stand.

const LABEL_DISTANCES = [9, 20, 34, 52, 76, 108, 150];
const LABEL_DIRECTIONS = [[1, 0], [1, -1], [0, -1], [-1, -1], [-1, 0], [-1, 1], [0, 1], [1, 1]];
const LABEL_TRIES = 8;
const MOST_TICKS = 9;
const ruler = document.createElement("canvas").getContext("2d");

function textWidth(escaped, { size, family, weight = 400 }) {
  ruler.font = `${weight} ${size}px ${family}`;
  return ruler.measureText(escaped.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).width;
}

function fit(plot) {
  const { width, height } = plot.querySelector(".nsewdrag").getBBox();
  const changes = { ...labelOffsets(plot, width, height) };
  for (const [name, pixels, room] of [["xaxis", width, 44], ["yaxis", height, 20], ["yaxis2", height, 20]]) {
    if (plot.layout[name]?.type === "log") Object.assign(changes, logTicks(name, plot.layout[name].range, pixels / room));
  }
  return Plotly.relayout(plot, changes);
}

// As many round numbers as fit, and at least two. Plotly's own ticks crowd at the high end of a log axis.
function logTicks(name, [low, high], most) {
  const decades = high - low;
  const dtick = decades < 0.75 ? `L${evenStep(low, high, most)}` : most / decades > 2.6 ? "D2" : Math.ceil(decades / most);
  return { [`${name}.tickmode`]: "linear", [`${name}.dtick`]: dtick, [`${name}.tick0`]: 0 };
}

function evenStep(low, high, most) {
  const span = 10 ** high - 10 ** low;
  const narrowest = Math.max(10 ** high * (1 - 10 ** ((low - high) / most)), span / MOST_TICKS);
  const power = Math.floor(Math.log10(span));
  const steps = [0.1, 0.2, 0.5, 1, 2, 5].map((digit) => Number(`${digit}e${power}`)).filter((step) => step <= span / 2);
  return steps.find((step) => step >= narrowest) ?? steps.at(-1);
}

// Labels stand near their marks, where they hide least.
function labelOffsets({ data, layout }, width, height) {
  const share = ({ range: [low, high] }, value) => (value - low) / (high - low);
  const pixel = (x, y) => ({ x: width * share(layout.xaxis, x), y: height * (1 - share(layout.yaxis, y)) });
  const onAxis = (axis, value) => (axis.type === "log" ? Math.log10(value) : value);
  const area = { left: 0, top: 0, right: width, bottom: height };
  const labels = (layout.annotations ?? []).flatMap((label, index) => {
    const at = pixel(label.x, label.y);
    if (!label.showarrow || !holds(area, at, 1)) return [];
    const font = { ...layout.font, ...label.font };
    return { index, at, width: textWidth(label.text, font) + 4, height: font.size + 4 };
  });
  if (!labels.length) return {};
  const place = (x, y) => pixel(onAxis(layout.xaxis, x), onAxis(layout.yaxis, y));
  const points = data.flatMap((trace) => drawnPoints(trace, place)).filter((point) => holds(area, point, 0));
  const places = labels.map((label) => placesFor(label).map((box) => ({ ...box, cost: costAlone(box, label, labels, points, area) })));
  const best = cheapest(labels.slice(0, LABEL_TRIES).map((_, first) => arrange(places, first)));
  return Object.fromEntries(
    labels.flatMap(({ index, at }, each) => [
      [`annotations[${index}].ax`, best.boxes[each].x - at.x],
      [`annotations[${index}].ay`, best.boxes[each].y - at.y],
    ]),
  );
}

// Each label in turn takes its best place, beginning with `first`. A second round lets the early ones make way.
function arrange(places, first) {
  const boxes = places.map(() => null);
  const among = (box, own) => boxes.reduce((sum, other, each) => sum + (other && each !== own ? costTogether(box, other) : 0), 0);
  for (let turn = first; turn < first + 2 * places.length; turn++) {
    const own = turn % places.length;
    boxes[own] = cheapest(places[own].map((box) => ({ box, cost: box.cost + among(box, own) }))).box;
  }
  return { boxes, cost: boxes.reduce((sum, box, own) => sum + box.cost + among(box, own) / 2, 0) };
}

// A trace's markers, and points along its error bars and all but its finest lines.
function drawnPoints({ x, y, mode, line, error_y: bars }, place) {
  return x.flatMap((_, index) => {
    if (y[index] === null) return [];
    const here = place(x[index], y[index]);
    if (bars) return along(place(x[index], y[index] - bars.arrayminus[index]), place(x[index], y[index] + bars.array[index]));
    if (!mode.includes("lines") || line.width < 1 || !index || y[index - 1] === null) return here;
    const before = place(x[index - 1], y[index - 1]);
    const corner = line.shape === "hv" ? { x: here.x, y: before.y } : before;
    return [...along(before, corner), ...along(corner, here)];
  });
}

function placesFor({ at, width, height }) {
  return LABEL_DISTANCES.flatMap((distance) =>
    LABEL_DIRECTIONS.map(([across, down]) => {
      const reach = distance / Math.hypot(across, down);
      const [x, y] = [at.x + across * (reach + width / 2), at.y + down * (reach + height / 2)];
      const edges = { left: x - width / 2, right: x + width / 2, top: y - height / 2, bottom: y + height / 2 };
      return { x, y, distance, line: along(at, { x, y }), ...edges };
    }),
  );
}

// Costs are in pixels of distance: how much further a label would rather stand.
function costAlone(box, label, labels, points, area) {
  const outside = label.width * label.height - overlap(box, area);
  const hidden = points.filter((point) => holds(box, point, 4)).length;
  const named = labels.filter((other) => other !== label).map(({ at }) => 600 * holds(box, at, 8) + 60 * passes(box.line, at));
  return named.reduce((sum, cost) => sum + cost, box.distance + 45 * Math.sqrt(hidden) + (outside > 1) * (5000 + outside));
}

function costTogether(a, b) {
  const struckThrough = a.line.some((each) => holds(b, each, 1)) + b.line.some((each) => holds(a, each, 1));
  return 3000 * (overlap(a, b) > 0) + 150 * struckThrough + 80 * a.line.some((each) => passes(b.line, each));
}

const cheapest = (options) => options.reduce((best, each) => (each.cost < best.cost ? each : best));

// A point every few pixels, but not without end on a line that runs far outside a zoomed plot.
function along(from, to) {
  const length = Math.min(200, Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / 8) || 1);
  const between = (start, end, step) => start + ((end - start) * (step + 1)) / length;
  return Array.from({ length }, (_, step) => ({ x: between(from.x, to.x, step), y: between(from.y, to.y, step) }));
}

const passes = (line, { x, y }) => line.some((each) => Math.hypot(each.x - x, each.y - y) < 5);

const holds = (box, { x, y }, slack) =>
  x > box.left - slack && x < box.right + slack && y > box.top - slack && y < box.bottom + slack;

const overlap = (a, b) =>
  Math.max(0, Math.min(a.right, b.right) - Math.max(a.left, b.left)) * Math.max(0, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
