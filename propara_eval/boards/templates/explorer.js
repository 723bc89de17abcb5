// The address is the only state: a choice changes the address, and the address decides the view.
const form = document.querySelector("#explorer form");
const fields = form.elements;
const packed = document.querySelectorAll("script.packed");
const labels = [...fields.data.options].map((option) => option.value);
const unpacked = new Map();

function unpack(label) {
  if (!unpacked.has(label)) {
    const text = atob(packed[labels.indexOf(label)].textContent);
    const bytes = new Blob([Uint8Array.from(text, (character) => character.charCodeAt(0))]);
    const stream = bytes.stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(label, new Response(stream).json());
  }
  return unpacked.get(label);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function table(className, headRows, bodyRows) {
  const rows = (cellsByRow) => cellsByRow.map((cells) => element("tr", {}, ...cells));
  const parts = [element("thead", {}, ...rows(headRows)), element("tbody", {}, ...rows(bodyRows))];
  return element("div", { className: `scroll ${className && `of-${className}`}`, tabIndex: 0 }, element("table", { className }, ...parts));
}

function plainTable(headings, rows) {
  const cells = (tag) => (row) => row.map((text) => element(tag, {}, text));
  return table("", [cells("th")(headings)], rows.map(cells("td")));
}

const note = (text) => element("p", { className: "note" }, text);
const resultOn = (system, id) => system.documents.find((result) => result.id === id);

// `sides` are the gold and each system, with a heading and cells for each entity and step.
function grid(gold, sides) {
  const classOf = (side) => (side === sides[0] ? "gold" : "");
  const inEachColumn = (make) => gold.entities.flatMap((_, entity) => sides.map((side) => make(side, entity)));
  const line = ([text, isWrong]) => element("div", { className: isWrong ? "mismatch" : "" }, text);
  const names = gold.entities.map((name) => element("th", { colSpan: sides.length }, name));
  const headings = inEachColumn((side) => element("th", { className: classOf(side) }, side.heading));
  const rows = gold.steps.map((text, step) => [
    element("td", {}, text),
    ...inEachColumn((side, entity) =>
      element("td", { className: classOf(side) }, ...side.cells[entity][step].map(line)),
    ),
  ]);
  return table("grid", [[element("td", {}), ...names], [element("th", {}, "step"), ...headings]], rows);
}

function errors(side) {
  const parts = [element("h3", {}, `Errors of ${side.heading}: ${side.name}`)];
  parts.push(side.mistakes.length ? plainTable(["kind", "entity", "step"], side.mistakes) : note("None."));
  if (side.lost.length) {
    parts.push(note("These answers cost points. Credit runs from 0 (no match) to 1."));
    parts.push(plainTable(["answer", "question", "what", "credit"], side.lost));
  }
  return element("div", {}, ...parts);
}

function comparison(data, id, systems) {
  const gold = data.documents.find((each) => each.id === id);
  const sides = systems.map((system, index) => ({ heading: "AB"[index], name: system.name, ...resultOn(system, id) }));
  const scores = sides.map((side) => element("li", {}, `${side.heading} is ${side.name}, with F1 ${side.f1} here.`));
  return [
    element("h3", {}, `Document ${id}`),
    element("ul", {}, ...scores),
    element("p", {}, `${data.legend} `, element("span", { className: "mismatch" }, "Shaded"), " predictions differ from the gold."),
    grid(gold, [{ heading: "gold", cells: gold.cells }, ...sides]),
    element("div", { className: "sides" }, ...sides.map(errors)),
    element("h3", {}, "Kinds of error"),
    ...Object.entries(data.kinds).map(([kind, meaning]) => note(`${kind}: ${meaning}.`)),
    element("br", {}),
    ...data.notes.map(note),
  ];
}

function fill(select, options, value) {
  select.replaceChildren(...options.map(([key, text]) => new Option(text, key)));
  select.value = value;
}

// The address of a section leaves the view as it is.
const isSection = () => location.hash !== "" && !location.hash.includes("=");

async function show() {
  const hash = location.hash;
  const address = new URLSearchParams(isSection() ? "" : hash.slice(1));
  const problems = [];
  const choose = (key, what, known, usual = known[0]) => {
    const wanted = address.get(key) ?? usual;
    if (known.includes(wanted)) return wanted;
    problems.push(`The address asks for the ${what} "${wanted}", which is not here.`);
    return usual;
  };
  const label = choose("data", "data set", labels);
  const data = await unpack(label);
  if (hash !== location.hash && !isSection()) return; // A later call has taken over.

  const names = data.systems.map((system) => system.name);
  const a = choose("a", "system", names);
  const b = choose("b", "system", [...names, ""], names.find((name) => name !== a) ?? "");
  const systems = [a, b].filter(Boolean).map((name) => data.systems[names.indexOf(name)]);
  const ids = systems[0].documents.map((result) => result.id);
  const id = choose("doc", "document", ids);
  const describe = (each) => {
    const scores = systems.map((system) => resultOn(system, each).f1).join(" and ");
    const opening = data.documents.find((gold) => gold.id === each).opening;
    return `${each} (F1 ${scores}) ${opening.slice(0, 40)}`;
  };

  const systemOptions = names.map((name) => [name, name]);
  fields.data.value = label;
  fill(fields.a, systemOptions, a);
  fill(fields.b, [...systemOptions, ["", "none"]], b);
  fill(fields.doc, ids.map((each) => [each, describe(each)]), id);
  fields.data.parentElement.hidden = labels.length < 2;
  fields.b.parentElement.hidden = names.length < 2;
  document.getElementById("problem").textContent = problems.join(" ");
  document.getElementById("comparison").replaceChildren(...comparison(data, id, systems));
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
    if (!data.documents.some((gold) => gold.id === choice.get("doc"))) choice.delete("doc");
  }
  location.hash = choice;
});
function goTo(target) {
  target?.scrollIntoView();
  target?.focus({ preventScroll: true });
}

const explorer = document.getElementById("explorer");
addEventListener("hashchange", () => isSection() || show());
for (const link of document.querySelectorAll('a[href^="#"][href*="="]')) {
  link.addEventListener("click", () => setTimeout(() => goTo(explorer)));
}
await show();
// The view has just pushed down all that follows it.
if (location.hash) goTo(isSection() ? document.getElementById(location.hash.slice(1)) : explorer);
