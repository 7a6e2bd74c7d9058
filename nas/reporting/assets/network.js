// The chosen network: its costs, its wiring, and one of its trainings.

const networks = new Map(report.networks.map((network) => [network.key, network]));

function openNetwork(key, view) {
  if (!networks.has(key)) return;
  showNetwork(networks.get(key), view);
  byId("network").focus({ preventScroll: true });
  byId("network").scrollIntoView();
}

// With the training that `view` shows. Without a view, a trial's highest rung or else a run.
function showNetwork(network, view) {
  const { name, roles, costs, command, blocks, trainings } = network;
  const [training, mistakes] = [element("div"), element("div", { id: "mistakes" })];
  const usual = trainings.findLast(({ group }) => group === "Search") ?? trainings[0];
  const pick = (chosen) => {
    training.replaceChildren(...present(showTraining(network, chosen)));
    mistakes.replaceChildren(...present(chosen.exhibits ? showMistakes(chosen) : []));
  };
  const trained = usual && picker(trainings, trainings.find((each) => each.view === view) ?? usual, pick);
  const heading = element("div", {},
    element("h2", {}, element("span", { id: "network-name" }, name), roleBadges(roles)),
    element("p", { className: "parts" }, costs.flatMap((cost) => [element("span", {}, cost), " "])),
    note(network.note),
  );
  const copy = command && asCommand(element("div", { className: "command" }, element("code", {}, command), button("Copy")));
  byId("network").replaceChildren(
    element("div", { className: "heading" }, heading, copy),
    element("div", { className: "exhibits" },
      blocks.length && showWiring(network),
      trained && element("div", { id: "training" }, element("h3", {}, "Training"), trained, training),
    ),
    mistakes,
  );
}

function showTraining(network, { result, curve, slug, caption, shades }) {
  const figure = structuredClone({ ...report.curve, name: `curve-${slug}` });
  Object.assign(figure.data[0], { y: curve, x0: 100 / curve.length, dx: 100 / curve.length });
  figure.layout.title.text += caption;
  return [
    element("p", { id: "result" }, result),
    curve.length && showFigure(figure),
    network.blocks.length && shades?.length && showWeights(network, shades),
  ];
}

function showMistakes({ exhibits, worst, strip, note: whyNot }) {
  // Each picture shows its own part of the one strip.
  const picture = ([label, guess, probability], index) => {
    const image = element("img", { src: strip, alt: `${label}, taken for ${guess}` });
    image.onload = () => (image.style.aspectRatio = image.naturalWidth / worst.length / image.naturalHeight);
    image.style.objectPosition = `${(100 * index) / Math.max(1, worst.length - 1)}% 0`;
    return element("figure", {}, image, element("figcaption", {}, element("strong", {}, label), `taken for ${guess}, ${probability}`));
  };
  return [
    element("div", { className: "exhibits" }, exhibits.map(showExhibit)),
    worst.length && element("h3", {}, "The images that it gets most wrong"),
    strip && element("div", { className: "pictures" }, worst.map(picture)),
    note(whyNot),
  ];
}
