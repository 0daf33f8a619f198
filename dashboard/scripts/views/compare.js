// Any two commits. Only commits that were timed against each other have verdicts; the rest have quotients.
"use strict";

async function compareView({ state }, machine) {
  const commits = await loadRows(machine.commits);
  const latest = machine.status.comparable && !state.head ? machine.status : {};
  const headAt = positionOf(commits, state.head ?? latest.head?.hash, commits.length - 1);
  const baseAt = positionOf(commits, state.base ?? latest.base?.hash, Math.max(0, headAt - 1));
  const [base, head] = [commits[baseAt], commits[headAt]];
  const cell = await loadCells(machine, [baseAt, headAt]);

  const changes = machine.cases
    .map((item, index) => changeBetween(item, cell(index, baseAt), cell(index, headAt), baseAt))
    .filter(Boolean)
    .sort((a, b) => prominence(b) - prominence(a));
  const warning = pairingWarning(changes);
  const reach = Math.min(2, Math.max(1.05, ...changes.map(({ ratio, item }) => Math.max(ratio > 0 ? Math.max(ratio, 1 / ratio) : 1, 1 + (item.noise ?? 0))))) ** 1.1;
  const header = h("div.row.header", { "aria-hidden": "true" },
    h("span"), h("span", "Case"), h("span.number.wide", "Base"), h("span.number.wide", "Head"), h("span.number", "Change"),
    h("span.gauge-title", "Against its noise"), h("span.number.noise", "Noise"), h("span.word.wide", "Verdict"),
  );
  const table = (shown) => h(changes.some(({ word }) => word) ? "div.card.comparison.judged" : "div.card.comparison", header, shown.map((change) => comparisonRow(change, base, head, reach)));
  const list = searchable(changes, ({ item }) => item.name, table);
  const records = () => list.found().map(({ item, before, after, ratio, low, high, paired, word }) => ({
    case: item.name, base: base.hash, head: head.hash, base_value: before?.value, head_value: after?.value, unit: item.unit,
    ratio, low, high, noise: item.noise, paired, verdict: word,
  }));
  const markdown = () => comparisonMarkdown(list.found(), base, head, machine, warning);

  const choose = (from, to) => navigate({ base: lastingHash(from.hash), head: lastingHash(to.hash), open: null });
  return [
    heading("h1", "Compare", "Any two commits, with the changes that stand out most from the noise first"),
    h("section.card.ends",
      commitField("base", base, commits, (commit) => choose(commit, head)),
      h("button", { id: "swap", title: "Swap base and head", "aria-label": "Swap base and head", onclick: () => choose(head, base) }, icon("swap")),
      commitField("head", head, commits, (commit) => choose(base, commit)),
      h("datalist", { id: "commits" }, commits.toReversed().map((commit) => h("option", { value: lastingHash(commit.hash) }, commit.subject || day(commit.date)))),
    ),
    warning && notice("warn", "alert", h("p", { id: "unpaired" }, warning), commandLine(gateCommand(base, head))),
    changes.length
      ? h("section", heading("h2", counted(changes.length, "case"), !warning && "Timed against each other, in pairs", list.box, copyButton("Copy Markdown", markdown), csvButton(`compare-${shortHash(base.hash)}-${shortHash(head.hash)}`, records)), list.results)
      : h("p.card.nothing", "Neither commit has a result on this machine."),
  ];
}

function changeBetween(item, before, after, baseAt) {
  if (!before && !after) return null;
  const change = { item, before, after, paired: after?.base_at === baseAt, ratio: null, low: null, high: null };
  if (change.paired) {
    // The base's own row may be from another night and another runner.
    const timedAlongside = { value: after.base_value, input_bytes: after.input_bytes };
    return { ...change, before: timedAlongside, ratio: after.ratio, low: after.ratio_low, high: after.ratio_high, word: after.pair_verdict };
  }
  // A chain of paired ratios does not move with the machine, so it is preferred to the two times.
  const chained = before?.paired && after?.paired && before.level && after.level;
  const [from, to] = chained ? [before.level, after.level] : [before?.value, after?.value];
  return {
    ...change, chained,
    ratio: from && to != null ? to / from : null,
    word: after?.failure ? "failed" : "",
    acrossBreak: before && after && before.breaks !== after.breaks,
  };
}

function prominence({ item, ratio, word }) {
  const judged = word && word !== "unchanged" ? (LOOKS[word][0] === "bad" ? 2e6 : 1e6) : 0;
  return judged + (ratio > 0 ? Math.abs(Math.log(ratio)) / Math.max(item.noise ?? 0.01, 1e-3) : -1);
}

function pairingWarning(changes) {
  const unpaired = changes.filter((change) => !change.paired && change.ratio != null);
  if (changes.some((change) => change.paired)) {
    return unpaired.length ? `These commits were not paired for ${counted(unpaired.length, "case")}. Those have no verdict.` : "";
  }
  const basis = unpaired.length && unpaired.every((change) => change.chained)
    ? "Each change is chained from the paired runs between them. The times are from separate runs, and move with the machine."
    : "They were timed at different moments, so a change may be the machine’s.";
  return `These commits were not paired, so there are no verdicts. ${basis}`;
}

function commitField(id, commit, commits, onChoice) {
  const onchange = ({ target }) => {
    const text = target.value.trim().toLowerCase();
    const chosen = text && (commits.findLast(({ hash }) => hash.startsWith(text)) ?? commits.findLast(({ subject }) => matches(subject, text)));
    target.setCustomValidity(chosen ? "" : "No measured commit has this hash or subject.");
    if (target.reportValidity()) onChoice(chosen);
  };
  return h("div",
    h("label", { for: id }, capitalized(id)),
    h("input", { id, list: "commits", value: lastingHash(commit.hash), placeholder: "Hash or subject", spellcheck: "false", autocomplete: "off", onchange }),
    h("p.brief", commitLine(commit)),
    h("p.muted", day(commit.date)),
  );
}

function resultText(row, item) {
  return row?.failure ? "failed" : quantity(row?.value, item.unit) || "–";
}

function comparisonRow(change, base, head, reach) {
  const { item, before, after, ratio, low, high, word } = change;
  const tone = word ? LOOKS[word][0] : "plain";
  const gauge = h(`span.gauge.${tone}`, { "aria-hidden": "true" },
    item.noise && spanOnScale("i.noise", 1 / (1 + item.noise), 1 + item.noise, reach),
    low != null && spanOnScale("i.whisker", low, high, reach),
    ratio != null && h("i.pin", { style: `left:${placeOnScale(ratio, reach)}%` }),
  );
  const summary = [
    h("span.name", caseName(item.name), change.acrossBreak && h("span.muted", " across a break")),
    h("span.number.wide.muted", resultText(before, item)),
    h("span.number.wide.muted", resultText(after, item)),
    h(tone === "plain" ? "span.number" : `b.number.${tone}`, percent(ratio)),
    gauge,
    h("span.number.noise.muted", noiseText(item.noise)),
    h("span.word", word === "unchanged" ? h("span.muted.wide", "Unchanged") : word && badge(word)),
  ];
  const side = (row) => dotted(resultText(row, item), throughput(row?.value, row?.input_bytes));
  return expandable(item.name, summary, () => [
    [before, after].map((row) => row?.failure && notice("bad", "alert", h("b", `${row === after ? "Head" : "Base"} failed. `), h("span.cause", row.failure))),
    facts(
      ["Base", side(before)],
      ["Head", side(after)],
      ["Interval", interval(low, high)],
      ["Change from", ratio != null && (change.paired ? "pairs" : change.chained ? "a chain of pairs" : "two separate runs")],
      ["History", h("a", { href: caseAddress(item.name, head) }, "Open the chart")],
    ),
    commandLine(gateCommand(base, head, [item.name])),
  ]);
}

function comparisonMarkdown(changes, base, head, machine, warning) {
  const name = (commit) => markdownCode(`${shortHash(commit.hash)} ${commit.subject}`.trim());
  const result = (row, item) => (Object.hasOwn(SCALES, item.unit) ? resultText(row, item) : markdownCode(resultText(row, item)));
  const rows = changes.map(({ item, before, after, ratio, low, high, word }) => [
    markdownCode(item.name), result(before, item), result(after, item), percent(ratio), interval(low, high), noiseText(item.noise), word,
  ]);
  const table = markdownTable(
    ["Case", "Base", "Head", "Change", "Interval", "Noise", "Verdict"], [":--", "--:", "--:", "--:", "--:", "--:", ":--"], rows,
  );
  return [`Base ${name(base)}, head ${name(head)}, on ${markdownCode(machine.name)}`, warning && `> ${warning}`, `${table}\n`].filter(Boolean).join("\n\n");
}
