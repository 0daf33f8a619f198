// One case over commits: the chart, the chosen point, and what happened along the way.
"use strict";

const RECENT_SPANS = [30, 100, 500];
const MOST_EVENTS = 50;

async function caseView({ subject, state }, machine) {
  const item = machine.cases.find(({ name }) => name === subject);
  if (!item) throw new Error(`${machine.name} has no results for a case named “${subject}”.`);
  const plotly = load(SITE.plotly);
  const [rows, commits, allSteps] = await Promise.all([loadRows(item.file), loadRows(machine.commits), loadRows(machine.steps)]);
  const steps = allSteps.filter((step) => step.name === item.name);

  const shows = [
    ["level", "Level"], [measureOf(item.unit), capitalized(measureOf(item.unit))],
    ...(rows.some((row) => row.input_bytes) ? [["throughput", "MB/s"]] : []),
  ];
  const usual = item.paired ? "level" : measureOf(item.unit);
  const whole = [rows[0].at, rows.at(-1).at];
  const nearest = (position) => rows.reduce((best, row) => (Math.abs(row.at - position) < Math.abs(best.at - position) ? row : best));
  const chart = {
    item, rows, commits, steps,
    show: shows.some(([value]) => value === state.show) ? state.show : usual,
    zoom: [positionOf(commits, state.from, whole[0]), positionOf(commits, state.to, whole[1])].sort((a, b) => a - b),
    selected: nearest(positionOf(commits, state.commit, positionOf(commits, state.to, whole[1]))),
  };

  const [controls, legend, point] = [h("div.toolbar"), h("p.legend"), h("section.card.point", { id: "point", "aria-live": "polite" })];
  const plot = h("div.plot", {
    id: "plot", tabindex: 0, role: "application", onkeydown: onKey, ondblclick: () => zoomTo(whole),
    "aria-label": "Chart over commits. Arrow keys choose a commit, plus and minus zoom, zero shows everything.",
  });
  const tip = h("div.tip", { hidden: true });

  function update(changes) {
    Object.assign(chart, changes);
    const hashAt = (position, unless) => position !== unless && lastingHash(commits[position].hash);
    remember({
      show: chart.show !== usual && chart.show, from: hashAt(chart.zoom[0], whole[0]), to: hashAt(chart.zoom[1], whole[1]),
      commit: hashAt(chart.selected.at, chart.zoom[1]),
    });
    const focused = document.activeElement.id;
    drawText();
    document.getElementById(focused)?.focus({ preventScroll: true });
    drawPlot();
  }

  function select(row) {
    const [from, to] = chart.zoom;
    const shift = Math.min(0, row.at - from) + Math.max(0, row.at - to);
    update({ selected: row, zoom: [from + shift, to + shift] });
  }

  function move(by) {
    select(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(chart.selected) + by))]);
  }

  function zoomTo([from, to]) {
    const zoom = [Math.max(whole[0], Math.ceil(from)), Math.min(whole[1], Math.floor(to))];
    update(zoom[0] < zoom[1] ? { zoom } : {});
  }

  function onKey(event) {
    const around = (reach) => zoomTo([chart.selected.at - reach, chart.selected.at + reach]);
    const span = chart.zoom[1] - chart.zoom[0];
    const action = {
      ArrowLeft: () => move(-1), ArrowRight: () => move(1), Home: () => move(-rows.length), End: () => move(rows.length),
      "+": () => around(Math.max(2, span / 4)), "-": () => around(span + 1), 0: () => zoomTo(whole),
    }[event.key === "=" ? "+" : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  function drawText() {
    const startOf = (span) => rows.at(-span)?.at ?? whole[0];
    const spans = [...RECENT_SPANS.filter((span) => span < rows.length).map((span) => [span, `Last ${span}`]), [Infinity, "All"]];
    const [zoomed] = spans.find(([span]) => chart.zoom[0] === startOf(span) && chart.zoom[1] === whole[1]) ?? [];
    show(controls,
      choice("Measure", shows, chart.show, (value) => update({ show: value })),
      h("span.muted.hint", "Drag to zoom, click for a commit"),
      rows.length > 2 && choice("Commits shown", spans, zoomed, (span) => zoomTo([startOf(span), whole[1]])),
    );
    show(legend, legendOf(chart));
    show(point, pointDetail(chart, move));
  }

  let listening = false;
  async function drawPlot() {
    await plotly;
    if (!plot.isConnected) return;
    await Plotly.react(plot, figureOf({ ...chart, width: plot.clientWidth }));
    if (listening) return;
    listening = true;
    plot.on("plotly_click", ({ points }) => select(nearest(points[0].x)));
    plot.on("plotly_relayout", (change) => "xaxis.range[0]" in change && zoomTo(plot.layout.xaxis.range));
    plot.on("plotly_hover", ({ points }) => showTip(tip, plot, chart, nearest(points[0].x), points[0].bbox.x0));
    plot.on("plotly_unhover", () => (tip.hidden = true));
  }

  // This draws the chart when it first gets a width, and frees it when the view is replaced.
  const sizes = new ResizeObserver(() => {
    if (plot.isConnected) return drawPlot().catch((error) => show(plot, h("p.nothing", error.message)));
    sizes.disconnect();
    window.Plotly?.purge(plot);
  });
  sizes.observe(plot);
  drawText();

  const records = () => rows.map((row) => ({
    case: item.name, commit: commits[row.at].hash, date: commits[row.at].date, subject: commits[row.at].subject,
    value: row.value, low: row.low, high: row.high, unit: item.unit, mb_per_s: megabytesPerSecond(row.value, row.input_bytes),
    level: row.level, verdict: row.verdict, failure: row.failure, break: row.change, accepted: row.accepted,
  }));
  const remark = dotted(counted(rows.length, "result"), item.noise != null && `noise ${noiseText(item.noise)}`, item.higher_is_better && "higher is better");
  return [
    heading("h1", caseName(item.name), remark, csvButton(item.name, records)),
    h("section.card.chart", controls, h("div.stage", plot, tip), legend),
    point,
    eventList(chart),
  ];
}

function showTip(tip, plot, { item, commits }, row, left) {
  const commit = commits[row.at];
  show(tip,
    h("b", row.failure ? "Failed" : dotted(quantity(row.value, item.unit), throughput(row.value, row.input_bytes), percent(row.level))),
    h("p", h("code", shortHash(commit.hash)), " ", h("bdi", commit.subject)),
    h("p.muted", day(commit.date)),
  );
  tip.hidden = false;
  tip.style.left = `${Math.max(0, left > plot.clientWidth / 2 ? left - tip.offsetWidth - 14 : left + 18)}px`;
}

function legendOf({ item, rows, commits, steps, show }) {
  const key = (shape, label) => h("span", h(`i.key.${shape}`), label);
  const anchor = [capitalized(measureOf(item.unit)), " against the ", item.reference ? ["reference ", hashLink({ hash: item.reference })] : "first result"];
  return [
    h("span.basis", show === "level" ? [anchor, item.paired && ", from paired runs"] : "As measured, so it moves with the machine"),
    rows.some((row) => (show === "level" ? row.level_low : row.low) != null) && key("band", "interval"),
    show === "level" && item.threshold && key("limit", `${+(item.threshold * 100).toFixed(1)}% limit`),
    steps.length && key("step", "step"),
    rows.some((row) => row.change) && key("break", "break"),
    rows.some((row) => row.accepted) && key("accepted", "accepted"),
    rows.some((row) => row.failure) && h("span", h("span.bad", icon("cross")), "failed"),
  ];
}

function pointDetail({ item, rows, commits, selected: row }, move) {
  const commit = commits[row.at];
  const base = commits[row.base_at] ?? commits[rows[rows.indexOf(row) - 1]?.at];
  const turn = (id, label, shape, by, atEnd) =>
    h("button", { id, "aria-label": label, title: label, "aria-disabled": String(atEnd), onclick: () => move(by) }, icon(shape));
  const withInterval = (value, range) => value && [h("b", value), " ", h("span.muted", range)];
  const spread = row.low != null && row.high > row.low && `${quantity(row.low, item.unit)} … ${quantity(row.high, item.unit)}`;
  return [
    heading("h2", commitLine(commit), commit.date && `Committed ${moment(commit.date)}`,
      base && h("a.button", { href: compareAddress(base, commit) }, "Compare"),
      turn("older", "Older result", "left", -1, row === rows[0]),
      turn("newer", "Newer result", "right", 1, row === rows.at(-1)),
    ),
    row.failure && notice("bad", "alert", h("b", "Failed. "), h("span.cause", row.failure)),
    row.change && notice("warn", "unequal", h("b", "Break. "), row.change),
    row.accepted && notice("plain", "check", h("b", "Accepted. "), row.accepted),
    facts(
      [capitalized(measureOf(item.unit)), withInterval(quantity(row.value, item.unit), spread)],
      ["Throughput", withInterval(throughput(row.value, row.input_bytes))],
      [["Paired with ", base && hashLink(base)], withInterval(percent(row.ratio), interval(row.ratio_low, row.ratio_high))],
      [item.reference ? "Against the reference" : "Against the first result", withInterval(percent(row.level))],
      ["Verdict", row.verdict && badge(row.verdict)],
    ),
    row.samples.length && facts([counted(row.samples.length, "sample"), h("span.samples", row.samples.map((sample) => h("span", quantity(sample, item.unit))))]),
    commandLine(gateCommand(base, commit, [item.name])),
  ];
}

/** The chart's marks as a list, newest first. Of a stretch of equal failures, only the first is listed. */
function eventList({ item, rows, commits, steps }) {
  const events = [
    ...steps.map((step) => [step.at, stepBadge(step), [h("b", percent(step.ratio)), ` ${measureOf(item.unit)}, ${STEP_CAUSES[step.cause]}`]]),
    ...rows.filter((row) => row.change).map((row) => [row.at, h("span.badge.warn", icon("unequal"), "Break"), row.change]),
    ...rows.filter((row) => row.accepted).map((row) => [row.at, badge("accepted"), row.accepted]),
    ...rows.filter((row, index) => row.failure && row.failure !== rows[index - 1]?.failure).map((row) => [row.at, badge("failed"), row.failure]),
  ].sort(([a], [b]) => b - a);
  const line = ([position, mark, text]) => h("li.row",
    mark,
    h("div.what", h("p.brief", text), h("p.muted", commitLine(commits[position]))),
    h("a.number", { href: caseAddress(item.name, commits[position]), title: "Show this point" }, day(commits[position].date) || "Show"),
  );
  const remark = events.length > MOST_EVENTS && `The latest ${MOST_EVENTS} of ${events.length}`;
  return events.length && h("section", { id: "events" }, heading("h2", "Events", remark), h("ul.card.events", events.slice(0, MOST_EVENTS).map(line)));
}
