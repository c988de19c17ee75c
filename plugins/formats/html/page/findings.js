// Each finding as a story, with the command that reproduces it.

function commandLine(command) {
  const code = h("code", command);
  const copy = async () => {
    // A page that may not use the clipboard leaves the command selected.
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      fill(button, "Copied");
    } catch {
      fill(button, "Selected");
    }
  };
  const button = h("button", { onclick: copy, onblur: () => fill(button, "Copy"), "aria-live": "polite" }, "Copy");
  return h("div.command", code, button);
}

function findingCard(finding, state) {
  const trial = trials.find((one) => one.number === finding.trial && one.scenario === finding.source);
  const stability = { steady: "fails on every rerun", flaky: "flaky: passed on a rerun", not_rerun: "not rerun" };
  const notes = [
    scenarios.length > 1 && nameOf(finding.source),
    plural(finding.count, "trial"),
    stability[finding.stability],
  ];
  return h(
    `article.card.${state}`,
    h(
      "div.heading",
      h("h3", sign(state), h("span", finding.assertion_id, h("span.cause", ` under ${finding.cause}`))),
      h("p.quiet", notes.filter(isShown).join(" · ")),
      trial && h("button.link", { onclick: () => openTrial(trial) }, "Timeline"),
    ),
    facts([
      ["known", finding.reason],
      ...finding.story.map(({ label, text }) => [label, text, `told-${label}`]),
      ["also with", finding.also?.join("; "), "quiet"],
      ["saved as", finding.saved, "quiet"],
    ]),
    commandLine(finding.reproduce),
  );
}

function findingSection(id, title, findings, state) {
  if (!findings?.length) return undefined;
  const cards = h("div.cards");
  return section(
    id,
    title,
    cards,
    paged(cards, findings, 10, (finding) => findingCard(finding, state)),
  );
}
