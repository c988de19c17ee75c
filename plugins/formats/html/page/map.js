// The map of points against faults. A trial belongs to the cell of its last fault.

const MAP_ROWS = 30;
const ALONE = "";
const AFTER_ANY = "*";
const EFFECTS = {
  skipped: "the request was never handled",
  applied: "it was handled first",
  late: "it was handled after the next call",
  last: "it was handled after the agent ended",
  twice: "it was handled twice",
};

const lastFault = (trial) => trial.faults.at(-1);
const worstOf = (states) =>
  states.reduce((worst, state) => (severity(state) < severity(worst) ? state : worst), "passed");
/** A trial says nothing of a fault that never fired. */
const stateOnMap = (trial) =>
  trial.unfired.includes(trial.faults.length - 1) && trial.state !== "error" ? "unfired" : trial.state;
const worstOnMap = (group) => worstOf(group.map(stateOnMap));

function mapCell(group) {
  if (!group) return h("td", h("span.untried", { role: "img", "aria-label": "not tried" }, "·"));
  const state = worstOnMap(group);
  const share = group.length > 1 && `${group.filter((trial) => stateOnMap(trial) === state).length}/${group.length}`;
  const fault = describeFault(lastFault(group[0]));
  const label = `${fault}: ${share ? `${share} ` : ""}${STATES[state].words}`;
  const onclick = () => (share ? showTrials({ cell: { fault, group } }) : openTrial(group[0]));
  return h(
    "td",
    h(
      `button.cell.${state}`,
      { title: label, "aria-label": label, tabindex: -1, onclick },
      STATES[state].sign,
      share && h("small", share),
    ),
  );
}

/** The grid is one tab stop, and the arrow keys move within it. */
function steerByArrows(body) {
  let stop = body.querySelector("button");
  stop.tabIndex = 0;
  body.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    const from = event.target.closest("td");
    if (step[0] !== 0) {
      const distance = (button) => Math.abs(button.parentNode.cellIndex - from.cellIndex);
      const buttons = body.rows[from.parentNode.sectionRowIndex + step[0]]?.querySelectorAll("button") ?? [];
      [...buttons].sort((left, right) => distance(left) - distance(right))[0]?.focus();
    } else {
      const buttons = [...from.parentNode.querySelectorAll("button")];
      buttons[buttons.indexOf(event.target) + step[1]]?.focus();
    }
  });
}

function mapGrid(title, shown) {
  if (shown.length === 0) return undefined;
  const columnOf = (fault) => `${kindOf(fault)} ${effectOf(fault)}`;
  const order = (fault) => Object.keys(EFFECTS).indexOf(effectOf(fault));
  const samples = [...groupBy(shown.map(lastFault), columnOf).values()].map((group) => group[0]);
  const kinds = [...groupBy(samples, kindOf)].map(([kind, group]) => [
    kind,
    group.sort((left, right) => order(left) - order(right)),
  ]);
  const columns = kinds.flatMap(([, group]) => group);

  const rows = [...groupBy(shown, (trial) => placeOf(lastFault(trial))).values()].map((group) => ({
    group,
    worst: worstOnMap(group),
  }));
  if (rows.length > MAP_ROWS) rows.sort((left, right) => severity(left.worst) - severity(right.worst));
  const row = ({ group }) => {
    const { at, nth } = lastFault(group[0]);
    const cells = groupBy(group, (trial) => columnOf(lastFault(trial)));
    return h(
      "tr",
      h("th", { scope: "row" }, at, nth > 1 && h("span.nth", ` call ${nth}`)),
      columns.map((fault) => mapCell(cells.get(columnOf(fault)))),
    );
  };
  const body = h("tbody");
  const more = paged(body, rows, MAP_ROWS, row);
  steerByArrows(body);

  const withEffects = columns.some(effectOf);
  const head = h(
    "thead",
    h(
      "tr",
      h("th.corner", { scope: "col", rowspan: withEffects ? 2 : 1 }, title, rows.length > MAP_ROWS && ", worst first"),
      kinds.map(([kind, group]) => h("th.kind", { scope: "col", colspan: group.length }, kind)),
    ),
    withEffects &&
      h(
        "tr",
        columns.map((fault) => h("th.effect", { scope: "col" }, effectOf(fault))),
      ),
  );
  return [h("div.scroller", h("table.map", head, body)), more];
}

function mapLegend(shown) {
  const states = new Set(shown.map(stateOnMap));
  const effects = new Set(shown.map((trial) => effectOf(lastFault(trial))));
  const explain = ([effect, meaning]) => effects.has(effect) && h("span", h("b", effect), ` ${meaning}`);
  return [
    h(
      "p.legend",
      STATE_NAMES.map((state) => states.has(state) && badge(state)),
      h("span.badge", h("span.sign", "·"), "not tried"),
    ),
    h("p.legend.quiet", Object.entries(EFFECTS).map(explain)),
  ];
}

/** The choices of what came before the fault in a cell, as a map from their key to their trials. */
function layersOf(searched) {
  const deep = searched.filter((trial) => trial.faults.length > 1);
  const layers = [
    [ALONE, searched.filter((trial) => trial.faults.length === 1)],
    [AFTER_ANY, deep],
  ];
  const earlier = groupBy(deep, (trial) => describeFaults(trial.faults.slice(0, -1)));
  return new Map([...layers, ...earlier].filter(([, group]) => group.length > 0));
}

function mapSection() {
  const searched = groupBy(
    trials.filter((trial) => trial.faults.length > 0 && trial.purpose !== "confirm"),
    (trial) => trial.scenario,
  );
  const mapped = worstScenariosFirst.filter((one) => searched.has(one.scenario));
  if (mapped.length === 0) return undefined;
  const grids = h("div");
  const layerChoice = h("span");
  const option = (key, words, state) => [key, `${STATES[state].sign} ${words}`];

  const showLayer = (shown) => {
    const onDisk = groupBy(shown, (trial) => isOnDisk(lastFault(trial)));
    fill(
      grids,
      mapGrid("Network point", onDisk.get(false) ?? []),
      mapGrid("Disk point", onDisk.get(true) ?? []),
      mapLegend(shown),
    );
  };
  const showScenario = (source) => {
    const layers = layersOf(searched.get(source));
    const first =
      [ALONE, AFTER_ANY].find((key) => layers.has(key) && worstOnMap(layers.get(key)) === "failed") ??
      [...layers.keys()][0];
    const words = (key) => (key === ALONE ? "alone" : key === AFTER_ANY ? "after any other fault" : `after ${key}`);
    const options = [...layers].map(([key, group]) => option(key, words(key), worstOnMap(group)));
    fill(layerChoice, layers.size > 1 && choice("Each fault", options, first, (key) => showLayer(layers.get(key))));
    showLayer(layers.get(first));
  };
  showScenario(mapped[0].scenario);
  const options = mapped.map((one) => option(one.scenario, nameOf(one.scenario), one.verdict));
  const controls = h(
    "div.controls",
    scenarios.length > 1 && choice("Scenario", options, mapped[0].scenario, showScenario),
    layerChoice,
  );
  return section("map", "Fault map", controls, grids);
}
