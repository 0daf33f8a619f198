// Did the last run pass, and if not, why? Then every case.
"use strict";

const CHANGES_AT_FIRST = 8;

function overviewView(route, machine) {
  const cases = searchable(machine.cases, (item) => item.name, (items) => caseTable(items, machine));
  const records = () => cases.found().map((item) => ({
    case: item.name, commit: item.commit, value: item.value, unit: item.unit,
    mb_per_s: megabytesPerSecond(item.value, item.input_bytes), level: item.level, noise: item.noise,
    verdict: item.verdict, failed: item.failed,
  }));
  return [
    statusCard(machine),
    whatChanged(machine),
    machine.cases.length && h("section", heading("h2", "All cases", machine.description, cases.box, csvButton(`cases-${machine.name}`, records)), cases.results),
  ];
}

function statusCard({ status, runs }) {
  // Only the reader's clock can tell that a page has stopped being rebuilt.
  const stale = Date.now() > new Date(status.stale_at);
  const word = stale ? "stale" : status.outcome;
  const [tone, shape] = LOOKS[word];
  const when = h("time", { datetime: status.at, title: moment(status.at) }, ago(status.at));
  const nightly = status.kind !== "nightly" && runs.findLast((run) => run.kind === "nightly");
  return h(`section.card.status.${tone}`, { id: "status" },
    h("div.answer",
      h("span.seal", icon(shape)),
      h("div",
        h("h1", capitalized(word)),
        stale && h("p.summary", `The newest run was ${ago(status.at)}`, status.kind && [". Its verdict: ", badge(status.outcome)]),
        h(stale ? "p.muted" : "p.summary", status.summary),
        status.notes.map((note) => h("p.muted", note)),
        h("p.counts", status.counts.map(([verdict, count]) => badge(verdict, `${count} ${verdict}`))),
      ),
      runs.length > 1 && runStrip(runs),
    ),
    facts(
      [status.kind ? `${capitalized(status.kind)} run` : "Measured", when],
      ["Head", commitLine(status.head)],
      [status.kind === "nightly" ? "Baseline" : "Base", status.base && commitLine(status.base)],
      ["Last nightly", nightly && [badge(nightly.outcome), " ", ago(nightly.at)]],
    ),
  );
}

function runStrip(runs) {
  const mark = (run) => {
    const [tone, shape] = LOOKS[run.outcome];
    const label = `${moment(run.at)}: ${run.outcome}${run.cause && `. ${run.cause}`}`;
    const href = run.comparable && compareAddress({ hash: run.base }, { hash: run.head });
    // The Compare view reaches the same places by keyboard, without a tab stop for each night.
    return h(`a.${tone}`, { href, title: label, "aria-label": label, role: !href && "img", tabindex: href && -1 }, run.outcome !== "pass" && icon(shape));
  };
  return h("figure.runs", h("div", runs.map(mark)), h("figcaption", h("span", `Last ${runs.length} runs`), h("span", "newest")));
}

function whatChanged({ status, changes }) {
  if (!changes.length) return null;
  const all = currentRoute().state.changes === "all" || changes.length <= CHANGES_AT_FIRST + 1;
  // Slow decay shows only against the reference, so each case is run again against the commit that failed it.
  const failing = Map.groupBy(changes.filter((change) => change.fails), (change) => (change.reference ?? status.base)?.hash);
  const command = ([hash, members]) =>
    commandLine(gateCommand(hash && { hash }, status.head, members.length > CHANGES_AT_FIRST ? [] : members.map(({ name }) => name)));
  const compare = status.comparable && h("a.button", { href: compareAddress(status.base, status.head) }, "Compare");
  return h("section", { id: "changes" },
    heading("h2", "What changed", !status.kind && "Failures at the newest commit, and the latest steps", compare),
    h("div.card",
      h("ul.changes", changes.slice(0, all ? undefined : CHANGES_AT_FIRST).map((change) => changeRow(change, status))),
      !all && h("a.more", { href: addressWith({ changes: "all" }) }, `Show all ${changes.length}`),
      [...failing].map(command),
    ),
  );
}

function changeRow(change, status) {
  const text = (value) => throughput(value, change.input_bytes) || quantity(value, change.unit);
  const tone = change.verdict ? LOOKS[change.verdict][0] : change.worse ? "bad" : "good";
  return h("li.row",
    change.verdict ? badge(change.verdict) : stepBadge({ ...change, cause: change.blame }),
    h("div.what",
      changeTitle(change),
      h("p.muted", dotted(origin(change, status), STEP_CAUSES[change.blame], change.reference && ["against its reference ", hashLink(change.reference)])),
      change.cause && h("p.cause", change.cause),
    ),
    h("div.values.number", [change.before, change.after].filter((value) => value != null).map(text).join(" → ")),
    h("div.size.number", change.ratio && [
      h(`b.${tone}`, percent(change.ratio)), h("span.muted", ` ${change.measure || measureOf(change.unit)}`),
      h("p.muted", interval(change.low, change.high)),
    ]),
  );
}

function changeTitle({ name, verdict, since, has_history }) {
  if (has_history) return caseLink(name, verdict ? null : since[0]);
  return verdict ? h("b", caseName(name)) : h("a.case", { href: address("steps", { q: lastingHash(since[0].hash) }) }, name);
}

/** The commit that brought a change, or the narrowest range known to hold it. */
function origin({ since, reference, verdict }, { base, head }) {
  if (since.length === 1) return ["since ", commitLine(since[0])];
  if (since.length) return [`since one of ${since.length} commits, `, hashLink(since[0]), " to ", hashLink(since.at(-1))];
  if (!base || reference || !["regressed", "improved", "output changed"].includes(verdict)) return null;
  return ["between ", hashLink(base), " and ", hashLink(head)];
}

function caseTable(items, machine) {
  const hasThroughput = machine.cases.some((item) => item.input_bytes);
  const hasReference = machine.cases.some((item) => item.reference);
  const hasNoise = machine.cases.some((item) => item.noise != null);
  const row = (item) => h("tr",
    h("th", { scope: "row" },
      caseLink(item.name, null, nameInGroup(item)), " ",
      !["", "unchanged"].includes(item.verdict) && !item.failed && badge(item.verdict),
      item.behind && h("span.muted", " last measured at ", h("code", shortHash(item.commit))),
    ),
    h("td.trend", sparkline(item)),
    h("td.number", item.failed ? badge("failed") : quantity(item.value, item.unit)),
    hasThroughput && h("td.number.wide", throughput(item.value, item.input_bytes)),
    h("td.number.level", percent(item.level)),
    hasNoise && h("td.number.wide.muted", noiseText(item.noise)),
  );
  const header = h("tr",
    h("th", "Case"), h("th.trend", "Trend"), h("th.number", "Latest"), hasThroughput && h("th.number.wide", "Throughput"),
    h("th.number.level", hasReference ? "vs reference" : "vs first"), hasNoise && h("th.number.wide", "Noise"),
  );
  const group = ([name, members]) => h("tbody",
    name && h("tr.group", h("th", { colspan: 3, scope: "rowgroup" }, caseName(name))), members.map(row),
  );
  return h("div.card", h("table.cases", h("thead", header), [...Map.groupBy(items, (item) => item.group)].map(group)));
}

function sparkline({ trend, trend_failures }) {
  const [width, height, inset] = [160, 26, 4];
  const known = trend.filter((level) => level != null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  // At least a tenth of the level from bottom to top, so that a steady case looks steady.
  const span = Math.max(most - least, Math.abs(most) / 10) || 1;
  const x = (index) => (trend.length > 1 ? inset + (index * (width - 2 * inset)) / (trend.length - 1) : width - inset).toFixed(1);
  const y = (level) => (height / 2 - ((level - (least + most) / 2) / span) * (height - 2 * inset)).toFixed(1);
  const line = trend.map((level, index) => (level == null ? "" : `${trend[index - 1] == null ? "M" : "L"}${x(index)} ${y(level)}h0`));
  const label = `Last ${counted(trend.length, "result")}${trend_failures.length ? `, ${trend_failures.length} failed` : ""}`;
  return svg("svg.sparkline", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { d: line.join("") }),
    trend.at(-1) != null && svg("path.newest", { d: `M${x(trend.length - 1)} ${y(trend.at(-1))}h0` }),
    trend_failures.length && svg("path.failures", { d: trend_failures.map((index) => `M${x(index) - 2.5} 10.5l5 5m0 -5l-5 5`).join("") }),
  );
}
