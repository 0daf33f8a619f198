// Lasting changes of level, grouped by the commit at which they begin.
"use strict";

const COMMITS_AT_FIRST = 40;
const CASES_AT_FIRST = 6;

async function stepsView({ state }, machine) {
  const [commits, all] = await Promise.all([loadRows(machine.commits), loadRows(machine.steps)]);
  const remark = "Lasting changes of level, under the first commit at the new one";
  if (!all.length) return [heading("h1", "Steps", remark), h("p.card.nothing", `No lasting change in ${counted(commits.length, "commit")}.`)];

  const shown = ["worse", "better"].includes(state.show) ? state.show : "all";
  const steps = all.filter((step) => shown === "all" || step.worse === (shown === "worse"));
  const cards = (found) => {
    const groups = [...Map.groupBy(found, (step) => step.at)].sort(([a], [b]) => b - a);
    const limit = Number(state.commits) || COMMITS_AT_FIRST;
    return [
      groups.slice(0, limit).map(([position, members]) => stepCard(commits, position, members)),
      groups.length > limit && h("button", { id: "more", onclick: () => navigate({ commits: limit * 2 }) }, `Show more of ${counted(groups.length, "commit")}`),
    ];
  };
  const textOf = (step) => `${step.name} ${commits[step.at].hash} ${commits[step.at].subject}`;
  const list = steps.length ? searchable(steps, textOf, cards, "Search cases and commits") : null;
  const records = () => list.found().map(({ name, at, ratio, worse, cause, common, change }) => ({
    case: name, commit: commits[at].hash, date: commits[at].date, subject: commits[at].subject, ratio, worse, cause, common, break: change,
  }));
  const kinds = [["all", "All"], ["worse", "Worse"], ["better", "Better"]];
  return [
    heading("h1", "Steps", remark,
      choice("Direction", kinds, shown, (value) => navigate({ show: value !== "all" && value })),
      list?.box, list && csvButton("steps", records),
    ),
    list?.results ?? h("p.card.nothing", `No step for the ${shown}.`),
  ];
}

function stepCard(commits, position, steps) {
  const commit = commits[position];
  const previous = commits[Math.min(...steps.map((step) => step.previous))];
  const sorted = steps.toSorted((a, b) => Math.abs(Math.log(b.ratio)) - Math.abs(Math.log(a.ratio)));
  const line = (step) => h("li.row",
    stepBadge(step),
    h("div.what",
      caseLink(step.name, commit),
      step.culprit && step.culprit !== commit.hash && h("p.muted", "bisected to ", commitLine({ hash: step.culprit, subject: step.culprit_subject })),
    ),
    h("span.muted.why", STEP_CAUSES[step.cause]),
    h(`b.number.${stepTone(step)}`, percent(step.ratio)),
  );
  const first = sorted.length > CASES_AT_FIRST + 1 ? CASES_AT_FIRST : sorted.length;
  const together = steps.filter((step) => step.common).length;
  const breaks = new Set(steps.map((step) => step.change).filter(Boolean));
  return h("section.card.steps",
    heading("h2", commitLine(commit), dotted(day(commit.date), ["after ", hashLink(previous)], together > 1 && `${together} cases moved together`, ...breaks),
      h("a.button", { href: compareAddress(previous, commit) }, "Compare"),
    ),
    h("ul", sorted.slice(0, first).map(line)),
    sorted.length > first && expandable(lastingHash(commit.hash), `${sorted.length - first} more`, () => h("ul", sorted.slice(first).map(line))),
  );
}
