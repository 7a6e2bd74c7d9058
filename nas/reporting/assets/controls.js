// Elements and controls. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat().filter(Boolean);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...present(children));
  return made;
}

const note = (text) => text && element("p", { className: "note" }, text);
const button = (text, onclick) => element("button", { onclick }, text);

let pickers = 0;

// Radio buttons under the names of their groups. It calls `pick` with the chosen option, and at once with `chosen`.
function picker(options, chosen, pick) {
  const name = `picker-${pickers++}`;
  const choice = (option) => {
    const ariaLabel = `${option.group}: ${option.label}`;
    const radio = element("input", { type: "radio", name, ariaLabel, checked: option === chosen, onchange: () => pick(option) });
    return element("label", {}, radio, option.label);
  };
  const groups = [...Map.groupBy(options, (option) => option.group)].map(([group, members]) =>
    element("div", {}, element("span", {}, group), element("div", { className: "choices" }, members.map(choice))),
  );
  pick(chosen);
  return element("div", { className: "picker", role: "radiogroup", ariaLabel: options[0].group }, groups);
}

// Its line breaks only before a flag, and its button copies it.
function asCommand(command) {
  const [code, copy] = command.children;
  code.replaceChildren(...code.textContent.split(/( )(?=--)/).map((part) => (part === " " ? part : element("span", {}, part))));
  copy.onclick = () => {
    getSelection().selectAllChildren(code);
    // Unlike the clipboard API, this works in a page served over plain http, and without a prompt.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  };
  copy.onblur = () => (copy.textContent = "Copy");
  return command;
}
