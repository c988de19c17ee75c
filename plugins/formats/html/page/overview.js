// The verdict, what it rests on, and each scenario's part in it.

function headline() {
  const found = summary.findings?.length ?? 0;
  const known = summary.known_findings?.length ?? 0;
  const all = plural(summary.trials, "trial");
  if (summary.command !== "test") {
    const news =
      found > 0 ? plural(found, known > 0 ? "new finding" : "finding") : known > 0 ? "no new findings" : "no findings";
    return `${news}${known > 0 ? ` and ${known} known` : ""} in ${all}`;
  }
  return summary.trials === 1 ? "" : `${numbers.format(summary.counts.passed ?? 0)} of ${all} passed`;
}

function tally() {
  const known = trials.filter((trial) => trial.state === "known").length;
  const counts = { ...summary.counts, failed: summary.counts.failed - known, known };
  const states = STATE_NAMES.filter((state) => counts[state] > 0);
  const part = (state) => h(`span.${state}`, { style: { flexGrow: counts[state] } });
  const count = (state) => badge(state, `${numbers.format(counts[state])} ${state}`);
  return h("div.tally", h("div.bar", { "aria-hidden": "true" }, states.map(part)), h("p.legend", states.map(count)));
}

/** What `textsOf` says of each scenario, once, with the scenarios of which it is so. */
function acrossScenarios(textsOf) {
  const said = scenarios.flatMap((scenario) => (textsOf(scenario) ?? []).map((text) => ({ text, scenario })));
  const where = (group) =>
    group.length > 3 ? plural(group.length, "scenario") : group.map((one) => nameOf(one.scenario.scenario)).join(", ");
  return [...groupBy(said, (one) => one.text)].map(([text, group]) => [
    text,
    scenarios.length > 1 && h("span.quiet", ` — ${where(group)}`),
  ]);
}

function lines(items) {
  const list = h("ul.plain");
  return items.length > 0 && [list, paged(list, items, 8, (item) => h("li", item))];
}

/** The coverage text goes on to list the gaps, which the page shows apart. */
const coveredBy = (scenario) => scenario.coverage?.text.split("; ")[0];

function covered() {
  const searched = scenarios.filter((scenario) => scenario.coverage);
  if (searched.length === 0)
    return summary.trials > 1 && `${plural(scenarios.length, "scenario")} as written, with no search for other faults`;
  if (scenarios.length === 1) return coveredBy(searched[0]);
  const points = searched.reduce((sum, scenario) => sum + scenario.coverage.points.length, 0);
  return `${plural(points, "point")} in ${plural(searched.length, "scenario")}`;
}

function notCovered() {
  const unsearched = (scenario) => (summary.command === "test" ? [] : ["no fault was tried"]);
  return [
    summary.stopped && `the run stopped early (${summary.stopped}), and what did not run has not passed`,
    summary.shard && `this is only shard ${summary.shard.index} of ${summary.shard.count}`,
    ...acrossScenarios((scenario) => scenario.coverage?.not_tried ?? unsearched(scenario)),
  ].filter(isShown);
}

function overview() {
  const only = scenarios.length === 1 ? scenarios[0] : undefined;
  const unsettled = ({ scenario, message }) => `${scenario ?? "the run"}: ${message}`;
  const change = (one) => [
    h("code", one.assertion_id),
    ` in ${nameOf(one.scenario)}`,
    one.cause && `, under ${one.cause}`,
  ];
  const stale = (entry) =>
    `${entry.assertion}${entry.at ? ` at ${entry.at}` : ""} is listed as known, but did not fail`;
  const label = ({ name, value, note }) => `a ${value} ${name}${note ? `. ${note}` : ""}`;
  const subject = only
    ? [nameOf(only.scenario), only.title !== only.scenario_id && only.title]
    : [plural(scenarios.length, "scenario")];
  return h(
    "header",
    h(
      "p.masthead",
      h("b", "Crash Lab"),
      h("span", summary.command),
      summary.ms !== undefined && h("span", duration(summary.ms)),
    ),
    h("h1", sign(summary.verdict), h("span.verdict", summary.verdict), " ", h("span.headline", headline())),
    h("p.subject", subject.filter(isShown).join(" · ")),
    summary.trials > 1 && tally(),
    facts([
      [only ? "Why" : "Notes", lines(acrossScenarios((scenario) => scenario.reason && [scenario.reason.message]))],
      ["Tested with", lines(acrossScenarios((scenario) => scenario.labels?.map(label)))],
      ["Covered", covered()],
      ["Not covered", lines(notCovered()), "gap"],
      summary.comparison && ["Against the baseline", summary.comparison.verdict],
      ["Unsettled", lines((summary.comparison?.unsettled ?? []).map(unsettled)), "gap"],
      summary.new_failures && ["New failures", lines(summary.new_failures.map(change)) || "none"],
      summary.fixed && ["Fixed", lines(summary.fixed.map(change)) || "none"],
      ["Stale", lines(acrossScenarios((scenario) => scenario.stale?.map(stale)))],
    ]),
  );
}

/** Only certainty is shown as 0% or 100%. */
function percent(share) {
  const tenths = Math.round(share * 1000);
  return `${(share > 0 && share < 1 ? Math.min(Math.max(tenths, 1), 999) : tenths) / 10}%`;
}

function passRate({ pass_rate: { rate, low, high }, pass_k: chances = {} }) {
  const span = { left: `${low * 100}%`, width: `${(high - low) * 100}%` };
  const chance = (k) => h("span", "pass", h("sup", k), ` ${percent(chances[k])}`);
  const ks = Object.keys(chances).filter((k, index, all) => ["2", "5", "10"].includes(k) || index === all.length - 1);
  return h(
    "div.rate",
    h("b", percent(rate)),
    h(
      "span.interval",
      { "aria-hidden": "true" },
      h("span", { style: span }),
      h("i", { style: { left: `${rate * 100}%` } }),
    ),
    h("span.quiet", `${percent(low)} to ${percent(high)}`),
    h("span.quiet.chances", ks.map(chance)),
  );
}

function scenarioSection() {
  const rated = scenarios.some((scenario) => scenario.pass_rate);
  if (scenarios.length < 2 && !rated) return undefined;
  const searched = scenarios.some((scenario) => scenario.coverage);
  const row = (one) =>
    h(
      "tr",
      h("td", badge(one.verdict)),
      h(
        "td.wide",
        h("button.link", { onclick: () => showTrials({ scenario: one.scenario }) }, nameOf(one.scenario)),
        one.title !== one.scenario_id && h("div.quiet", one.title),
      ),
      h("td.number", `${numbers.format(one.counts.passed ?? 0)} of ${numbers.format(one.trials)}`),
      (rated || searched) && h("td.wide", one.pass_rate ? passRate(one) : coveredBy(one)),
    );
  const body = h("tbody");
  const more = paged(body, worstScenariosFirst, 25, row);
  const headings = [
    "Verdict",
    "Scenario",
    "Passed",
    rated ? "Pass rate, with its 95% interval" : searched && "Covered",
  ];
  const note = rated && h("p.quiet", "pass", h("sup", "k"), " is the chance that k trials in a row all pass.");
  return section("scenarios", "Scenarios", table("rows", headings.filter(isShown), body), more, note);
}
