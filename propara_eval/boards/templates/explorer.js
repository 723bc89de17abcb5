// The address is the only state: a choice changes the address, and the address decides the view.
// Its keys are those of the form, and `at`, the id of the element to scroll to.
const explorer = document.getElementById("explorer");
const form = document.querySelector("#explorer form");
const fields = form.elements;
const packed = document.querySelectorAll("script.packed");
const labels = [...fields.data.options].map((option) => option.value);
const unpacked = new Map();

// The links from a leaderboard's rows to this view. They get ids, so that it can link back.
const rowLinks = [...document.querySelectorAll('.sortable a[href^="#data="]')];
rowLinks.forEach((link, index) => (link.id = `row-${index + 1}`));

function unpack(label) {
  if (!unpacked.has(label)) {
    const text = atob(packed[labels.indexOf(label)].textContent);
    const bytes = new Blob([Uint8Array.from(text, (character) => character.charCodeAt(0))]);
    const stream = bytes.stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(label, new Response(stream).json());
  }
  return unpacked.get(label);
}

function readAddress() {
  const fragment = location.hash.slice(1);
  const isPlainAnchor = fragment !== "" && !fragment.includes("=");
  return new URLSearchParams(isPlainAnchor ? { at: fragment } : fragment);
}

// The address of an element, with the present choice kept.
function addressOf(id) {
  const address = readAddress();
  address.set("at", id);
  return `#${address}`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function table(className, headRows, bodyRows) {
  const row = (cells) => element("tr", {}, ...cells);
  const head = element("thead", {}, ...headRows.map(row));
  const body = element("tbody", {}, ...bodyRows.map(row));
  const whole = element("table", { className }, head, body);
  return element("div", { className: `scroll of-${className}`, tabIndex: 0 }, whole);
}

function list(headings, rows) {
  const headRow = headings.map((heading) => element("th", {}, heading));
  const bodyRows = rows.map((row) => row.map((content) => element("td", {}, content)));
  return table("list", [headRow], bodyRows);
}

const note = (text) => element("p", { className: "note" }, text);
const withId = (documents, id) => documents.find((each) => each.id === id);

// What one system, under the heading A or B, made of one document.
function sideOf(system, heading, id) {
  const result = withId(system.documents, id);
  const mistakes = result.mistakes.map(([kind, entity, step, track, row, gold, predicted], index) => {
    return { id: `error-${heading}${index + 1}`, kind, entity, step, track, row, gold, predicted };
  });
  return { ...result, heading, name: system.name, mistakes };
}

function gridCell(side, track, row) {
  const line = ([text, isWrong]) => element("div", { className: isWrong ? "mismatch" : "" }, text);
  const cell = element("td", { className: side.className ?? "" }, ...side.cells[track][row].map(line));
  // The error that the address points at is spelt out in its cell.
  const { example } = side;
  if (example?.track === track && example.row === row) {
    const text = `${example.kind}: ${example.gold} ≠ ${example.predicted}`;
    cell.prepend(element("p", { id: example.id, className: "example", tabIndex: -1 }, text));
  }
  return cell;
}

// Each entity has a column for the gold, and one for each system.
function grid(gold, systemSides) {
  const at = readAddress().get("at");
  const sides = [
    { heading: "gold", className: "gold", cells: gold.cells },
    ...systemSides.map((side) => ({ ...side, example: withId(side.mistakes, at) })),
  ];
  const columns = gold.entities.flatMap((_, track) => sides.map((side) => ({ side, track })));
  const names = gold.entities.map((name) => element("th", { colSpan: sides.length }, name));
  const headings = columns.map(({ side }) => element("th", { className: side.className ?? "" }, side.heading));
  const headRows = [
    [element("td", {}), ...names],
    [element("th", {}, "step"), ...headings],
  ];
  const bodyRows = gold.steps.map((text, row) => [
    element("td", {}, text),
    ...columns.map(({ side, track }) => gridCell(side, track, row)),
  ]);
  return table("grid", headRows, bodyRows);
}

function errors(side) {
  const rows = side.mistakes.map(({ id, kind, entity, step, gold, predicted }) => {
    return [element("a", { href: addressOf(id) }, kind), entity, step, gold, predicted];
  });
  const parts = [element("h3", {}, `Errors of ${side.heading}: ${side.name}`)];
  parts.push(rows.length ? list(["kind", "entity", "step", "gold", "predicted"], rows) : note("None."));
  if (side.lost.length) {
    parts.push(note("These answers cost points. Credit runs from 0 (no match) to 1."));
    parts.push(list(["answer", "question", "what", "credit"], side.lost));
  }
  return element("div", {}, ...parts);
}

// It leads to the system's first row: in the summary, or else in the details.
function linkToRow(label, name) {
  const row = rowLinks.find((link) => {
    const choice = new URLSearchParams(link.hash.slice(1));
    return choice.get("data") === label && choice.get("a") === name;
  });
  return row ? [" ", element("a", { href: addressOf(row.id) }, "Back to its row.")] : [];
}

function comparison(label, data, id, systems) {
  const gold = withId(data.documents, id);
  const sides = systems.map((system, index) => sideOf(system, "AB"[index], id));
  const { key, name } = data.headline;
  const score = (side) => {
    const text = `${side.heading} is ${side.name}, with ${name} ${side[key]} here.`;
    return element("li", {}, text, ...linkToRow(label, side.name));
  };
  const shaded = element("span", { className: "mismatch" }, "Shaded");
  return [
    element("h3", {}, `Document ${gold.title}`),
    element("ul", {}, ...sides.map(score)),
    element("p", {}, `${data.legend} `, shaded, " predictions differ from the gold."),
    grid(gold, sides),
    element("div", { className: "sides" }, ...sides.map(errors)),
    element("h3", {}, "Kinds of error"),
    ...Object.entries(data.kinds).map(([kind, meaning]) => note(`${kind}: ${meaning}.`)),
    element("br", {}),
    ...data.notes.map(note),
  ];
}

function documentOption(data, id, systems) {
  const { title, opening } = withId(data.documents, id);
  const { key, name } = data.headline;
  const scores = systems.map((system) => withId(system.documents, id)[key]);
  return new Option(`${title} (${name} ${scores.join(" and ")}) ${opening.slice(0, 40)}`, id);
}

function fill(select, options, value) {
  select.replaceChildren(...options);
  select.value = value;
}

async function show() {
  const hash = location.hash;
  const address = readAddress();
  for (const link of document.querySelectorAll("nav a")) link.href = addressOf(link.dataset.at);

  const problems = [];
  const choose = (key, what, known, usual = known[0]) => {
    const wanted = address.get(key) ?? usual;
    if (known.includes(wanted)) return wanted;
    problems.push(`The address asks for the ${what} "${wanted}", which is not here.`);
    return usual;
  };
  const label = choose("data", "data set", labels);
  const data = await unpack(label);
  if (hash !== location.hash) return; // A later call has taken over.

  const names = data.systems.map((system) => system.name);
  const a = choose("a", "system", names);
  const b = choose("b", "system", [...names, ""], names.find((name) => name !== a) ?? "");
  const systems = [a, b].filter(Boolean).map((name) => data.systems[names.indexOf(name)]);
  const ids = systems[0].documents.map((result) => result.id);
  const id = choose("doc", "document", ids);

  const systemOptions = () => names.map((name) => new Option(name, name));
  fields.data.value = label;
  fill(fields.a, systemOptions(), a);
  fill(fields.b, [...systemOptions(), new Option("none", "")], b);
  fill(fields.doc, ids.map((each) => documentOption(data, each, systems)), id);
  fields.data.parentElement.hidden = labels.length < 2;
  fields.b.parentElement.hidden = names.length < 2;
  document.getElementById("problem").textContent = problems.join(" ");
  document.getElementById("comparison").replaceChildren(...comparison(label, data, id, systems));
}

// Scrolling must wait for the view, which moves all that follows it.
async function showAndScroll() {
  await show();
  if (!location.hash) return;
  const target = document.getElementById(readAddress().get("at")) ?? explorer;
  target.closest("details")?.setAttribute("open", "");
  // A cell needs the rows around it, and an example needs the gold to its left.
  target.scrollIntoView(target.closest("td") ? { block: "center", inline: "end" } : {});
  target.focus({ preventScroll: true });
}

form.addEventListener("change", async (event) => {
  const choice = new URLSearchParams(new FormData(form));
  if (event.target === fields.data) {
    // Keep what the other data set has too.
    const data = await unpack(fields.data.value);
    for (const key of ["a", "b"]) {
      const name = choice.get(key);
      if (name !== "" && !data.systems.some((system) => system.name === name)) choice.delete(key);
    }
    if (!withId(data.documents, choice.get("doc"))) choice.delete("doc");
  }
  // This fires no `hashchange`, so the focus stays in the form.
  history.pushState(null, "", `#${choice}`);
  show();
});
addEventListener("hashchange", showAndScroll);
// A link to the present address fires no `hashchange` either.
addEventListener("click", ({ target }) => {
  if (target.href === location.href) showAndScroll();
});
showAndScroll();
