// Wirings as triangles of cells: a row for each reader, and a column for each source.

// One cell of each kind of join, in a square of side 1.
const JOIN_SHAPES = {
  concat: "M.06 .06h.88v.88h-.88z",
  add: "M.04 .5a.46 .46 0 1 0 .92 0a.46 .46 0 1 0-.92 0M.22 .44h.22v-.22h.12v.22h.22v.12h-.22v.22h-.12v-.22h-.22z",
  gate: "M.5 0l.5 .5l-.5 .5l-.5-.5z",
};

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const longestSide = (...wired) => Math.max(6, ...wired.flatMap(({ blocks }) => blocks.map(({ sources }) => sources.length)));

// `look` gives a link's attributes, from its block, its reader and its source.
function showBlocks(network, side, look) {
  const figures = network.blocks.map(({ sources, join, description }, block) => {
    const cells = sources.flatMap((read, reader) =>
      Array.from({ length: reader + 1 }, (_, source) => {
        const transform = `translate(${source} ${reader})`;
        if (!read.includes(source)) return svgElement("path", { d: JOIN_SHAPES.concat, transform, class: "unlinked" });
        const title = svgElement("title", {}, `Reader ${reader + 1} reads node ${source}`);
        return svgElement("path", { d: JOIN_SHAPES[join], transform, ...look(block, reader, source) }, title);
      }),
    );
    const label = `Block ${block + 1}, ${report.joins[join]}`;
    const drawing = svgElement("svg", { viewBox: `0 0 ${side} ${sources.length}`, role: "img", "aria-label": label });
    for (const cell of cells) drawing.append(cell);
    return element("figure", {}, drawing, element("figcaption", {}, element("strong", {}, label), description));
  });
  return element("div", { className: "blocks" }, figures);
}

// Blocks and readers are matched by number. Where the other network has none of that number, it lacks all their links.
function linkKind(other, block, reader, source) {
  const theirs = other.blocks[block]?.sources[reader];
  return !theirs ? "deeper" : theirs.includes(source) ? "shared" : "own";
}

function showComparison(network, other) {
  const side = longestSide(network, other);
  const half = (ours, theirs) => {
    const blocks = showBlocks(ours, side, (...link) => ({ class: linkKind(theirs, ...link) }));
    const count = (kinds) => blocks.querySelectorAll(kinds).length;
    const lacked = count(".own, .deeper");
    const summary = `${count(".shared, .own, .deeper")} links, ${lacked ? `of which ${theirs.name} lacks ${lacked}` : `all also in ${theirs.name}`}`;
    return element("div", { className: "wired" }, element("h4", {}, ours.name, " ", element("span", { className: "note" }, summary)), blocks);
  };
  const halves = [half(network, other), half(other, network)];
  const meanings = { shared: "in both", own: "not in the other", deeper: "beyond the other's depth" };
  const legend = Object.entries(meanings)
    .filter(([kind]) => halves.some((each) => each.querySelector(`.${kind}`)))
    .map(([kind, meaning]) => element("span", { className: kind }, meaning));
  return [...halves, element("p", { className: "legend" }, legend)];
}

function showWiring(network) {
  const others = report.named.map((key) => networks.get(key)).filter((each) => each?.blocks.length && each !== network);
  const slot = element("div", {}, showBlocks(network, longestSide(network), () => ({ class: "shared" })));
  const options = others.map((other) => ({ group: "Beside", label: other.name, other }));
  const usual = options.find(({ label }) => label === lastChoices.get("Beside")) ?? options.findLast(({ other }) => other.roles.includes("pin"));
  const beside = options.length && picker(options, usual ?? options[0], ({ label, other }) => {
    lastChoices.set("Beside", label);
    slot.replaceChildren(...showComparison(network, other));
  });
  const how = note("A row for each reader, and a column for each source. Node 0 is the block's input.");
  return element("div", { id: "wiring" }, element("h3", {}, "Wiring"), how, beside, slot);
}

function showWeights(network, shades) {
  const look = (block, reader, source) => {
    const shade = shades[block][reader][network.blocks[block].sources[reader].indexOf(source)];
    return shade ? { class: "shared", "fill-opacity": shade } : { class: "weightless" };
  };
  const how = note("Stronger: a larger mean absolute weight, within its row. Grey links have no weights of their own.");
  return element("div", { id: "weights" }, element("h3", {}, "Link weights"), how, showBlocks(network, longestSide(network), look));
}
