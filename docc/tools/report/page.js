"use strict";
// All that comes from one Python line has the class `at-<file>-<line>`.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const marksOf = (element) => [...element.classList].filter((name) => name.startsWith("at-"));

// It is kept in the address, so that a link or a reload shows the same view.
const state = { compilation: 0, stage: "", view: "graph", panel: "", lines: [] };
let scale = null; // of the drawing; null until the reader zooms
let visited = 0; // how often `n` was pressed for this selection
let drag = null;

const stageButtons = () => all("#stages button");
const stageIndex = () => stageButtons().findIndex((b) => b.dataset.stage === state.stage);
const selected = () => state.lines.map((mark) => "." + mark).join(",") || ":not(*)";
const press = (group, key, value) =>
  all(group + " button").forEach((b) => b.setAttribute("aria-pressed", b.dataset[key] === value));

function showCompilation() {
  const templates = all("template.compilation");
  if (!templates[state.compilation]) state.compilation = 0;
  const content = templates[state.compilation].content.cloneNode(true);
  one("#choice").selectedIndex = state.compilation;
  one("#heading").replaceChildren(one(".heading", content));
  one("#page").replaceChildren(content);
  if (stageIndex() < 0) state.stage = stageButtons().at(-1).dataset.stage;
  showPanel();
  showStage();
}

function showPanel() {
  const names = all("#panels button").map((button) => button.dataset.panel);
  if (!names.includes(state.panel)) state.panel = names.includes("profile") ? "profile" : names[0];
  press("#panels", "panel", state.panel);
  for (const panel of all("#output .scroller")) panel.hidden = panel.dataset.panel !== state.panel;
}

function graph(parts) {
  const drawings = all("template.drawing"), sheet = document.createElement("div");
  sheet.className = "sheet";
  parts.forEach((part, place) => {
    if (place > 0) {
      sheet.appendChild(document.createElement("p")).textContent =
        `Part ${place + 1} of ${parts.length}. A loop or branch that spans parts is drawn in each.`;
    }
    sheet.append(drawings[part].content.cloneNode(true));
  });
  return sheet;
}

function showStage(clicked = null) {
  const parts = stageButtons()[stageIndex()].dataset.parts.split(" ").filter(Boolean);
  const view = state.view === "graph" && !parts.length ? "text" : state.view;
  const pane = one("#stage"), text = all("template.text")[stageIndex()];
  pane.replaceChildren(view === "graph" ? graph(parts) : text.content.cloneNode(true));
  one("#sdfg").dataset.view = view;
  one("#views [data-view=graph]").disabled = !parts.length;
  press("#stages", "stage", state.stage);
  press("#views", "view", view);
  if (view === "graph") resize(scale ?? Math.max(0.8, fittingScale()));
  pane.scrollTo((pane.scrollWidth - pane.clientWidth) / 2, 0);
  light(clicked);
}

function fittingScale() {
  const widest = Math.max(...all("#stage svg").map((svg) => svg.viewBox.baseVal.width));
  return Math.min(1.25, (one("#stage").clientWidth - 24) / widest);
}

function resize(factor) {
  one(".sheet").dataset.scale = factor;
  for (const svg of all("#stage svg")) {
    svg.style.width = svg.viewBox.baseVal.width * factor + "px";
    svg.style.height = svg.viewBox.baseVal.height * factor + "px";
  }
}

function zoom(how) {
  const pane = one("#stage"), before = one(".sheet").dataset.scale;
  const x = pane.scrollLeft + pane.clientWidth / 2, y = pane.scrollTop + pane.clientHeight / 2;
  scale = how === "fit" ? fittingScale() : Math.min(4, before * (how === "in" ? 1.25 : 0.8));
  resize(scale);
  const growth = scale / before;
  pane.scrollTo(x * growth - pane.clientWidth / 2, y * growth - pane.clientHeight / 2);
}

function stretch(factor) {
  const lanes = one("#lanes"), frame = lanes.parentElement, before = Number(lanes.dataset.scale ?? 1);
  const middle = (frame.scrollLeft + frame.clientWidth / 2) / before;
  lanes.dataset.scale = Math.max(1, Math.min(4096, before * factor));
  lanes.style.width = 100 * lanes.dataset.scale + "%";
  frame.scrollLeft = middle * lanes.dataset.scale - frame.clientWidth / 2;
}

function widen(pane) {
  const main = one("main");
  main.dataset.wide = main.dataset.wide === pane ? "" : pane;
  press(".widen", "wide", main.dataset.wide);
  showStage();
}

// Scrolls a pane to one of its lit places, unless that is in sight. Adjacent rows count as one.
function reveal(pane, place = 0) {
  const shown = new Set(all(".lit", pane).filter((lit) => lit.getClientRects().length));
  const starts = [...shown].filter((e) => !(e.matches(".row") && shown.has(e.previousElementSibling)));
  if (!starts.length) return;
  const target = starts[place % starts.length];
  const box = target.getBoundingClientRect(), frame = pane.getBoundingClientRect();
  const room = pane.closest("#source") ? 0 : frame.height / 3;
  if (box.top < frame.top || box.bottom > frame.bottom - room) {
    pane.scrollTop += box.top - frame.top - frame.height / 5;
  }
  if (!target.matches(".row") && (box.left < frame.left || box.right > frame.right)) {
    pane.scrollLeft += (box.left + box.right - frame.left - frame.right) / 2;
  }
}

// `clicked` is the pane that must not scroll from under the pointer.
function light(clicked = null) {
  all(".lit").forEach((element) => element.classList.remove("lit"));
  all(selected()).forEach((element) => element.classList.add("lit"));
  const counts = all("template.text").map(
    (text) => all(selected(), text.content).filter((row) => !row.matches(".removed")).length,
  );
  all("#stages .count").forEach((count, i) => (count.textContent = counts[i] || ""));
  const last = counts.findLastIndex(Boolean);
  one("#absent").hidden = !state.lines.length || counts[stageIndex()] > 0;
  one("#absent").textContent =
    last < 0
      ? "No stage has a node of this line."
      : `This stage has no node of this line. The last that has is ${stageButtons()[last].dataset.stage}.`;
  filterRemarks(clicked);
  visited = 0;
  all(".scroller").forEach((pane) => pane !== clicked && !pane.closest("#remarks") && reveal(pane));
  history.replaceState(null, "", "#" + new URLSearchParams(state));
}

function filterRemarks(clicked) {
  const remarks = all(".remark");
  if (!clicked?.closest("#remarks")) {
    for (const remark of remarks) {
      remark.hidden =
        (state.lines.length > 0 && !remark.matches(".lit")) ||
        (one("#only-declined").checked && remark.matches(".applied"));
    }
  }
  const shown = remarks.filter((remark) => !remark.hidden).length;
  one("#remark-count").textContent = shown < remarks.length ? `${shown} of ${remarks.length}` : shown;
}

const sourceLines = () => [...new Set(all("#source .row").flatMap(marksOf))];

function select(element, extend) {
  const marks = marksOf(element), order = sourceLines();
  const from = order.indexOf(state.lines[0]), to = order.indexOf(marks[0]);
  if (extend && from >= 0 && to >= 0) {
    state.lines = from <= to ? order.slice(from, to + 1) : order.slice(to, from + 1).reverse();
  } else {
    state.lines = element.closest("#source") && String(marks) === String(state.lines) ? [] : marks;
  }
}

function step(list, current, by) {
  const place = list.indexOf(current);
  return place < 0 ? list[0] : list[Math.max(0, Math.min(list.length - 1, place + by))];
}

function change(changes) {
  Object.assign(state, changes);
  if ("panel" in changes) showPanel();
  if ("stage" in changes || "view" in changes) showStage();
  else light();
}

document.addEventListener("click", (event) => {
  const data = event.target.closest("button")?.dataset;
  if (data?.zoom) return zoom(data.zoom);
  if (data?.stretch) return stretch(Number(data.stretch));
  if (data?.wide) return widen(data.wide);
  if (data) {
    const key = ["stage", "view", "panel"].find((name) => name in data);
    return change({ [key]: data[key] });
  }
  const element = event.target.closest(".row, .remark, .node, .slice, #line-times tr");
  const copying = !event.shiftKey && !getSelection().isCollapsed;
  if (!element || !marksOf(element).length || drag?.moved || copying) return;
  select(element, event.shiftKey);
  light(element.closest(".scroller"));
  if (stageButtons().some((button) => button.dataset.stage === element.dataset.stage)) {
    state.stage = element.dataset.stage; // a remark leads to the stage that made it
    showStage(element.closest(".scroller"));
  }
});

document.addEventListener("change", (event) => {
  if (event.target.id !== "choice") return light();
  Object.assign(state, { compilation: event.target.selectedIndex, lines: [] });
  showCompilation();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const stages = stageButtons().map((button) => button.dataset.stage);
  const action = {
    ArrowLeft: () => change({ stage: step(stages, state.stage, -1) }),
    ArrowRight: () => change({ stage: step(stages, state.stage, 1) }),
    ArrowUp: () => change({ lines: [step(sourceLines(), state.lines[0], -1)].filter(Boolean) }),
    ArrowDown: () => change({ lines: [step(sourceLines(), state.lines.at(-1), 1)].filter(Boolean) }),
    Escape: () => change({ lines: [] }),
    g: () => change({ view: "graph" }),
    t: () => change({ view: "text" }),
    d: () => change({ view: "diff" }),
    n: () => {
      visited += 1;
      all("#stage, #output .scroller").forEach((pane) => reveal(pane, visited));
    },
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});

document.addEventListener("mousedown", (event) => {
  if (event.shiftKey) event.preventDefault(); // selects lines, not text
  drag = event.target.closest(".sheet") && { x: event.clientX, y: event.clientY, moved: false };
});

document.addEventListener("mousemove", (event) => {
  if (!drag || event.buttons !== 1) return;
  const dx = drag.x - event.clientX, dy = drag.y - event.clientY;
  if (!drag.moved && Math.hypot(dx, dy) < 4) return;
  one("#stage").scrollBy(dx, dy);
  drag = { x: event.clientX, y: event.clientY, moved: true };
});

function showAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  Object.assign(state, {
    compilation: Number(given.get("compilation")),
    stage: given.get("stage") ?? "",
    view: ["text", "diff"].find((view) => view === given.get("view")) ?? "graph",
    panel: given.get("panel") ?? "",
    lines: (given.get("lines") ?? "").split(",").filter((mark) => /^at-\d+-\d+$/.test(mark)),
  });
  showCompilation();
}

addEventListener("hashchange", showAddress);
showAddress();
