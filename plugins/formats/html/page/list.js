// The list of trials, and its filters.

const trialList = h("div");

function searchText(trial) {
  trial.searchText ??= printable(
    [trial.number, nameOf(trial.scenario), trial.purpose, describeFaults(trial.faults), ...trial.unmet].join(" "),
  ).toLowerCase();
  return trial.searchText;
}

function matching({ cell, scenario, state, text = "" }) {
  const words = text.toLowerCase().split(" ").filter(isShown);
  return (cell?.group ?? trials).filter(
    (trial) =>
      (!scenario || trial.scenario === scenario) &&
      (!state || trial.state === state) &&
      words.every((word) => searchText(trial).includes(word)),
  );
}

function trialTable(shown) {
  const searched = summary.command !== "test";
  const what = (trial) => [
    (!searched || scenarios.length > 1) && h("span.source", nameOf(trial.scenario)),
    trial.faults.length > 0 && h("span", describeFaults(trial.faults)),
    searched && trial.purpose !== "search" && h("span.tag", trial.purpose),
    trial.unfired.length > 0 && h("span.tag", "never fired"),
  ];
  const row = (trial) =>
    h(
      "tr",
      h(
        "td.number",
        h(
          "button.link",
          { onclick: () => openTrial(trial, shown), "aria-label": `Trial ${trial.number}` },
          trial.number,
        ),
      ),
      h("td", badge(trial.state)),
      h("td.wide", what(trial)),
      h("td.unmet", trial.unmet.join(", ")),
      h("td.number.quiet", trial.ms >= 0 && duration(trial.ms)),
    );
  const body = h("tbody");
  const more = paged(body, shown, 50, row);
  return (
    shown.length > 0 && [
      table("rows.trials", ["Trial", "Verdict", searched ? "Faults" : "Scenario", "Not met", "Time"], body),
      more,
    ]
  );
}

function drawTrialList(filter) {
  const count = h("span.quiet", { role: "status" });
  const results = h("div");
  const narrow = (change) => {
    const shown = matching(Object.assign(filter, change));
    fill(count, `${numbers.format(shown.length)} of ${plural(trials.length, "trial")}`);
    fill(results, trialTable(shown));
  };
  const states = groupBy(trials, (trial) => trial.state);
  const stateOptions = STATE_NAMES.filter((state) => states.has(state)).map((state) => [state, STATES[state].words]);
  const scenarioOptions = scenarios.map(({ scenario }) => [scenario, nameOf(scenario)]);
  const controls = h(
    "div.controls",
    h("input", {
      type: "search",
      placeholder: "Filter (press /)",
      "aria-label": "Filter trials",
      oninput: ({ target }) => narrow({ text: target.value }),
    }),
    choice("Verdict", [["", "any"], ...stateOptions], "", (state) => narrow({ state })),
    scenarios.length > 1 &&
      choice("Scenario", [["", "any"], ...scenarioOptions], filter.scenario, (scenario) => narrow({ scenario })),
    filter.cell &&
      h("button.chip", { onclick: () => showTrials({}), title: "Show all trials" }, `${filter.cell.fault} ✕`),
    count,
  );
  narrow({});
  fill(trialList, controls, results);
}

function showTrials(filter) {
  drawTrialList(filter);
  document.getElementById("trials-title").focus({ preventScroll: true });
  document.getElementById("trials").scrollIntoView();
}

function trialSection() {
  if (trials.length === 1) return section("trials", "The trial", trialBody(trials[0]));
  drawTrialList({});
  const bare = trials.filter((trial) => !trial.detailed);
  const others = bare.filter((trial) => trial.state !== "passed").length;
  const notice =
    `To keep this page small, the details of ${plural(bare.length - others, "passing trial")}` +
    `${others > 0 ? ` and ${plural(others, "other")}` : ""} were left out. Every count is exact, and the run's trials.jsonl has them all.`;
  return section("trials", "Trials", bare.length > 0 && h("p.notice", notice), trialList);
}

addEventListener("keydown", (event) => {
  const input = trialList.querySelector("input");
  if (event.key === "/" && input && !dialog.open && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
});
