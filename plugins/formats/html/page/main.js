// Puts the page together.

const sections = [
  findingSection("findings", "Findings", summary.findings, "failed"),
  findingSection("known", "Known findings", summary.known_findings, "known"),
  scenarioSection(),
  mapSection(),
  trialSection(),
].filter(isShown);
const sectionLinks = sections.map((one) => h("a", { href: `#${one.id}` }, one.firstChild.textContent));

document.title = printable(
  `${summary.verdict} · ${scenarios.length === 1 ? nameOf(scenarios[0].scenario) : summary.command} · Crash Lab`,
);
fill(
  document.querySelector("main"),
  sections.length > 1 && h("nav", { "aria-label": "Sections" }, sectionLinks),
  overview(),
  sections,
);
openLinkedTrial();
