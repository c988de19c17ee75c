// Reads what html.cpp wrote: the summary and a row for each trial at once, a trial's details when it is opened.

const dataElements = (kind) => [...document.querySelectorAll(`script.${kind}`)];
const summary = JSON.parse(dataElements("summary")[0].textContent);
const scenarios = summary.scenarios ?? [];
const detailBlocks = dataElements("details");

const trials = dataElements("rows").flatMap((element, block) => {
  const [values, rows] = JSON.parse(element.textContent);
  return rows.map(([number, ms, scenario, purpose, verdict, faults, unfired, unmet, known, detailed], place) => ({
    number,
    ms,
    scenario: values[scenario],
    purpose: values[purpose],
    state: known && values[verdict] === "failed" ? "known" : values[verdict],
    faults: faults.map((fault) => values[fault]),
    unfired,
    unmet: values[unmet],
    detailed,
    block,
    place,
  }));
});
trials.sort((left, right) => left.number - right.number);

function detailsOf(trial) {
  const [assertions, timeline, evidence, reason] = JSON.parse(detailBlocks[trial.block].textContent)[trial.place];
  return {
    assertions: assertions.map(([id, outcome, expectation, detail, events]) => ({
      id,
      outcome,
      expectation,
      detail,
      events,
    })),
    timeline: timeline.map(([type, text, seq, ms, stream]) => ({ type, text, seq, ms, stream })),
    evidence,
    reason,
  };
}

const scenarioNames = new Map();
for (const [id, sharing] of groupBy(scenarios, (scenario) => scenario.scenario_id)) {
  for (const { scenario } of sharing) scenarioNames.set(scenario, sharing.length > 1 ? scenario : id);
}
const nameOf = (source) => scenarioNames.get(source) ?? source;
const worstScenariosFirst = [...scenarios].sort((left, right) => severity(left.verdict) - severity(right.verdict));

const isOnDisk = (fault) => fault.at.startsWith("disk ");
const placeOf = (fault) => fault.at + (fault.nth > 1 ? ` (call ${fault.nth})` : "");
const kindOf = (fault) => (fault.effect === "twice" ? "resend" : String(fault.status ?? fault.errno ?? fault.kind));
const effectOf = (fault) => (isOnDisk(fault) ? "" : (fault.effect ?? ""));
const describeFault = (fault) => `${[kindOf(fault), effectOf(fault)].filter(isShown).join(", ")} at ${placeOf(fault)}`;
const describeFaults = (faults) => faults.map(describeFault).join(", then ");
