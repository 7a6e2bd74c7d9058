// A figure at one column's width, with its caption. The page's button and `report --figures` both save this.

const PRINT_FONT = 10;
const CAPTION_FONT = 8;

async function forPrint(figure, { width, height }) {
  const { data, layout } = structuredClone({ data: figure.data, layout: figure.layout });
  const font = { ...layout.font, size: CAPTION_FONT };
  const lines = wrapped(layout.title.text, font, width - 12);
  const captionHeight = 1.3 * CAPTION_FONT * lines.length + 8;
  const place = { x: 4 / width, xanchor: "left", y: (captionHeight - 1.3 * CAPTION_FONT - 2) / height, yanchor: "bottom" };
  Object.assign(layout, { width, height, title: { text: lines.join("<br>"), font, ...place } });
  const titles = [layout.xaxis, layout.yaxis, layout.yaxis2].flatMap((axis) => axis?.title ?? []);
  for (const each of [layout, layout.legend, ...titles]) each.font.size = PRINT_FONT;
  layout.margin.b += captionHeight;
  layout.margin.l = Math.min(layout.margin.l, 30);
  for (const trace of data.filter((each) => each.marker?.size)) {
    const { size } = trace.marker;
    trace.marker.size = Array.isArray(size) ? size.map((each) => 0.7 * each) : 0.8 * size;
  }

  const plot = document.body.appendChild(document.createElement("div"));
  plot.style = "position: fixed; visibility: hidden";
  await Plotly.newPlot(plot, data, layout);
  await fit(plot);
  const fitted = { data: plot.data, layout: plot.layout };
  Plotly.purge(plot);
  plot.remove();
  return fitted;
}

// A word too long for a line is broken too, but never inside an entity.
function wrapped(escaped, font, width) {
  const lines = [""];
  for (const word of escaped.match(/(?:&#\d+;|\S){1,32}\s*/gu)) {
    if (textWidth(lines.at(-1) + word.trimEnd(), font) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}
