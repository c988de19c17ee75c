// One trial: its assertions and its timeline.

const dialog = document.querySelector("dialog");

function evidenceLink(evidence) {
  const parts = `${summary.output_from_report ?? "."}/${evidence}`.split("/");
  // With its leading dot and every part encoded, the address can only be a path.
  return h("a", { href: `./${parts.map(encodeURIComponent).join("/")}/` }, evidence);
}

function assertionItem({ id, outcome, expectation, detail }) {
  return h(
    "li",
    badge(outcome, [h("b", id), ` ${outcome}`]),
    facts([
      ["expected", expectation],
      ["happened", detail],
    ]),
  );
}

function timelineTable({ assertions, timeline }) {
  const row = ({ type, text, seq, ms, stream }) => {
    const citing = assertions.filter(({ events }) => events?.includes(seq));
    return h(
      "tr",
      { class: `is-${type}${citing.length > 0 ? " cited" : ""}` },
      h("td.number", isShown(ms) && duration(ms)),
      h("td.type", type !== "gap" && (stream ?? type)),
      h(
        "td.text",
        text.replace(/\n$/, ""),
        citing.map(({ id }) => h("mark", `cited by ${id}`)),
      ),
    );
  };
  return timeline.length > 0
    ? table("timeline", ["Time", "Event", "What happened"], h("tbody", timeline.map(row)))
    : h("p.quiet", "No events.");
}

function trialBody(trial) {
  const details = trial.detailed && detailsOf(trial);
  const fault = (one, index) => [
    "fault",
    describeFault(one) + (trial.unfired.includes(index) ? " (never fired)" : ""),
    "told-fault",
  ];
  const about = facts([
    ["scenario", trial.scenario],
    ...trial.faults.map(fault),
    ["why", details.reason?.message],
    ["evidence", details.evidence && evidenceLink(details.evidence)],
  ]);
  if (!details)
    return [
      about,
      h("p.notice", "This trial's details were left out to keep the page small. They are in the run's trials.jsonl."),
    ];
  const assertions = [...details.assertions].sort((left, right) => severity(left.outcome) - severity(right.outcome));
  return [about, h("ul.plain.assertions", assertions.map(assertionItem)), timelineTable(details)];
}

/** `among` are the trials through which the arrow keys step. */
function openTrial(trial, among = trials) {
  const place = among.indexOf(trial);
  const step = (by) => among[place + by] && openTrial(among[place + by], among);
  const stepper = (by, label, arrow) =>
    h("button", { onclick: () => step(by), disabled: !among[place + by], "aria-label": label, title: label }, arrow);
  const title = h("h2", { id: "dialog-title", tabindex: -1 }, `Trial ${trial.number}`);
  fill(
    dialog,
    h(
      "div.heading",
      title,
      badge(trial.state),
      h("p.quiet", [trial.purpose, trial.ms >= 0 && duration(trial.ms)].filter(isShown).join(" · ")),
      h(
        "span.buttons",
        stepper(-1, "Previous trial", "←"),
        stepper(1, "Next trial", "→"),
        h("button", { onclick: () => dialog.close() }, "Close"),
      ),
    ),
    h("div.body", trialBody(trial)),
  );
  dialog.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && !event.altKey && !event.shiftKey) step(by);
  };
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  title.focus();
  history.replaceState(null, "", `#trial-${trial.number}`);
}

function openLinkedTrial() {
  const trial =
    location.hash.startsWith("#trial-") && trials.find(({ number }) => location.hash === `#trial-${number}`);
  if (trial) openTrial(trial);
}

dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", location.href.split("#")[0]));
dialog.addEventListener("mousedown", (event) => event.target === dialog && event.offsetX < 0 && dialog.close());
addEventListener("hashchange", openLinkedTrial);
