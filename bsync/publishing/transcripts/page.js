"use strict";
// Draws one conversation at a time. Whatever comes from the data enters the page as a text node.
// In the data, a text or a picture is its place in `texts`: see page_data.py.

const CALLS_AT_ONCE = 200;
const LONGEST_MENU = 500;
const OPENING = 40; // So many characters stand for a text that is folded.

const byId = (id) => document.getElementById(id);
const { texts, conversations, opensAt } = JSON.parse(byId("data").textContent);

const filters = [];
let matching = conversations;
let current = conversations[opensAt];
let undrawn = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// What is folded is drawn when it is first opened.
function folded(caption, draw) {
  const details = element("details", "", element("summary", "", caption));
  details.addEventListener("toggle", () => details.append(...draw()), { once: true });
  return details;
}

function drawPart([kind, place, isRepeat]) {
  if (kind === "picture") {
    const picture = () => Object.assign(new Image(), { src: texts[place], alt: "What the agent was shown" });
    return isRepeat ? folded("A picture seen before", () => [picture()]) : picture();
  }
  const text = element("div", "text", texts[place]);
  if (!isRepeat) return text;
  const opening = [...texts[place].trim()].slice(0, OPENING).join("");
  return folded(`Seen before: ${opening}…`, () => [text]);
}

function drawTurn([, role, parts]) {
  return element("div", "bubble seen", element("div", "role", role), ...parts.map(drawPart));
}

function turnsUpTo(last) {
  const turns = [];
  for (let place = last; place !== null; place = current.turns[place][0]) {
    turns.push(current.turns[place]);
  }
  return turns.reverse();
}

function drawCall(call, number, hasOneModel) {
  const labels = call.tags.map(([name, value]) => `${texts[name]} ${texts[value]}`);
  if (!hasOneModel) labels.push(texts[call.model]);
  const heading = element("h2", "", `Call ${number}`);
  for (const label of labels) heading.append(" · ", element("bdi", "", label));
  for (const mark of call.marks) heading.append(element("span", "mark", mark));
  const card = element("article", call.marks.includes("unusable") ? "unusable" : "", heading);

  const earlier = turnsUpTo(call.repeated);
  if (earlier.length) {
    const caption = call.fresh.length ? counted(earlier.length, "earlier turn") : "The same chat as in an earlier call";
    card.append(folded(caption, () => earlier.map(drawTurn)));
  }
  for (const place of call.fresh) card.append(drawTurn(current.turns[place]));
  const role = element("div", "role", texts[call.note] ? `reply: ${texts[call.note]}` : "reply");
  card.append(element("div", "bubble reply", role, element("div", "text", texts[call.reply])));
  return card;
}

function drawMore() {
  for (const draw of undrawn.splice(0, CALLS_AT_ONCE)) byId("calls").append(draw());
  byId("more").hidden = !undrawn.length;
}

// A function that says whether a call of a conversation passes the filters as they are now set.
function currentTest() {
  const set = filters.filter((filter) => filter.wanted() !== null);
  const tests = set.map((filter) => [filter.valuesOf, filter.wanted()]);
  return (call, conversation) =>
    tests.every(([valuesOf, wanted]) => valuesOf(call, conversation).includes(wanted));
}

function draw() {
  const place = matching.indexOf(current);
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place === matching.length - 1;
  byId("position").textContent = [place + 1, matching.length].map((n) => n.toLocaleString("en")).join(" of ");
  byId("calls").replaceChildren();
  undrawn = [];
  if (place < 0) {
    byId("title").textContent = "No call passes these filters";
    byId("summary").textContent = "";
  } else {
    const models = new Set(current.calls.map((call) => texts[call.model]));
    const passes = currentTest();
    current.calls.forEach((call, index) => {
      if (passes(call, current)) undrawn.push(() => drawCall(call, index + 1, models.size === 1));
    });
    const all = counted(current.calls.length, "call");
    const shown = undrawn.length < current.calls.length ? `${undrawn.length.toLocaleString("en")} of ${all}` : all;
    byId("title").textContent = `${texts[current.entry]}, item ${texts[current.item]}`;
    byId("summary").textContent = `${shown} to ${[...models].join(", ")}`;
  }
  drawMore();
}

function step(by) {
  const next = matching[matching.indexOf(current) + by];
  if (!next) return;
  current = next;
  draw();
  window.scrollTo(0, 0);
}

function applyFilters() {
  const passes = currentTest();
  matching = conversations.filter((each) => each.calls.some((call) => passes(call, each)));
  if (matching.length && !matching.includes(current)) current = matching[0];
  draw();
}

// `valuesOf` gives the values under which a call is found. A filter that can drop no call is left out.
function addFilter(name, valuesOf) {
  const counts = new Map();
  let calls = 0;
  for (const conversation of conversations) {
    for (const call of conversation.calls) {
      calls += 1;
      for (const value of valuesOf(call, conversation)) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
  }
  if ([...counts.values()].every((count) => count === calls)) return;

  const values = [...counts.keys()];
  let control, wanted;
  if (values.length > LONGEST_MENU) {
    control = Object.assign(element("input", ""), { type: "search", placeholder: "All" });
    wanted = () => control.value.trim() || null;
  } else {
    values.sort(new Intl.Collator("en", { numeric: true }).compare);
    control = element("select", "", new Option("All"), ...values.map((value) => new Option(value.slice(0, 80))));
    wanted = () => values[control.selectedIndex - 1] ?? null;
  }
  control.setAttribute("aria-label", name);
  control.addEventListener("input", applyFilters);
  filters.push({ valuesOf, wanted });
  byId("filters").append(element("label", "", name, control));
}

function tagNames() {
  const names = new Set();
  for (const conversation of conversations) {
    for (const call of conversation.calls) {
      for (const [name] of call.tags) names.add(name);
    }
  }
  return names;
}

addFilter("entry", (call, conversation) => [texts[conversation.entry]]);
addFilter("item", (call, conversation) => [texts[conversation.item]]);
addFilter("model", (call) => [texts[call.model]]);
for (const wanted of tagNames()) {
  addFilter(texts[wanted], (call) => call.tags.filter(([name]) => name === wanted).map(([, value]) => texts[value]));
}
addFilter("status", (call) => (call.marks.includes("unusable") ? call.marks : ["usable", ...call.marks]));

byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("more").addEventListener("click", drawMore);
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "ArrowLeft") step(-1);
  if (event.key === "ArrowRight") step(1);
});
document.querySelector("nav").hidden = false;
draw();
