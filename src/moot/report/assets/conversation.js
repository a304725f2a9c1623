const FOLDED_CHARS = 240;
const PASSED_ON = { handoff: "hands off to", delegation: "delegates to", report: "reports to" };
const MARKS = { wrong: ["wrong", "✗ wrong"], "not made": ["wrong", "✗ not made"], right: ["right", "✓ right"] };

/** A fold whose content is made when it is first opened, so that a task with many long runs opens quickly. */
function lazyFold(title, make, open = false) {
  const made = fold(title);
  const fill = () => made.childElementCount === 1 && made.append(...make().filter(Boolean));
  made.addEventListener("toggle", fill);
  made.open = open;
  if (open) fill();
  return made;
}

/** Text that shows only its start until it is opened, if it is long. */
function foldedText(text, style) {
  if (!text) return null;
  if (text.length <= FOLDED_CHARS && text.split("\n").length <= 4) return element("div", `text ${style}`, text);
  const title = element("span", style, `${text.slice(0, 90)}…`);
  const made = lazyFold(title, () => [element("div", `text ${style}`, text)]);
  made.className = "long-text";
  return made;
}

function lines(title, items, style = "") {
  if (!items) return null;
  return element("div", "", element("h4", "", title), element("ul", style, ...items.map((item) => element("li", "", item))));
}

function eventView(event, run) {
  if (event.kind === "gap") return element("li", "event quiet", `${event.count} events are left out here. moot export has them all.`);
  const name = (seat) => run.names?.[seat] || (seat === undefined ? "Agent" : `Agent ${seat + 1}`);
  const who = element("strong", "", event.kind === "user" || event.byUser ? "User" : name(event.agent));
  const style = `event ${event.kind}${event.byUser ? " by-user" : ""}${event.writes ? " write" : ""}${event.wrong ? " first-wrong" : ""}`;
  const item = (...children) => element("li", style, ...children);
  const words = event.text && element("div", "text", event.text);
  const tag = (tone, text) => element("span", `tag ${tone}`, text);
  if (event.kind === "user" || event.kind === "reply") return item(who, words);
  if (event.kind === "private") return item(who, element("span", "", ` (${event.role}), inside the arm`), foldedText(event.text, ""));
  if (event.kind === "attempt") return item(foldedText(event.text, "code") ?? "An attempt ends, or is kept.");
  if (event.kind in PASSED_ON) return item(who, ` ${PASSED_ON[event.kind]} `, element("strong", "", name(event.to)), words);
  const checks = event.kind === "check";
  return item(
    who,
    ...(checks && run.repair ? [" reviews the patch"] : [checks ? " checks " : event.kind === "blocked" ? " tries " : " calls ", element("code", "", event.name)]),
    event.writes && tag("", "write"),
    event.kind === "blocked" && tag("wrong", "blocked"),
    checks ? tag(event.failed ? "wrong" : "right", event.failed ? "not approved" : "approved") : event.failed && tag("wrong", "failed"),
    event.wrong && tag("wrong", "first wrong write"),
    event.arguments !== "{}" && foldedText(event.arguments, "code"),
    foldedText(event.text, checks ? "" : "code result"),
    event.changes && element("div", "text code changes", event.changes.join("\n")),
  );
}

function stateView(run) {
  if (!run.state) {
    const why = run.imported ? "The file that was imported records no state, nor which tools write." : "The environment has changed since this run.";
    return [element("p", "quiet", `Unknown. ${why}`)];
  }
  const { counts, rows, cut } = run.state;
  const tally = Object.entries(counts).flatMap(([mark, count]) => (count ? [`${count} ${mark}`] : []));
  const row = ([mark, path, ...values]) =>
    element("tr", "", element("td", ...MARKS[mark]), element("td", "code", path), ...values.map((value, column) => {
      const cell = element("td", "code", value);
      cell.dataset.title = ["At the start", "This run", "Expected"][column];
      return cell;
    }));
  const head = element("tr", "", ...["Change", "Where", "At the start", "This run", "Expected"].map((title) => element("th", "", title)));
  const sentences = [
    tally.length ? `Changes: ${tally.join(", ")}.` : "Nothing changed, as expected.",
    cut && `The first ${rows.length} are listed.`,
    run.ownGrade && "The score is the environment's own, and may not follow this comparison.",
  ];
  return [
    element("p", "quiet", sentences.filter(Boolean).join(" ")),
    rows.length && element("table", "state", element("thead", "", head), element("tbody", "", ...rows.map(row))),
  ];
}

function runGrade(run) {
  return run.status === "no answer" ? element("span", "wrong", "∅ did not finish") : grade(run.score, "missing");
}

/** One run in an environment: what came of it, and then how it went. */
function conversationView(run) {
  const remarks = [...run.remarks, run.turnLimit && "moot ended the conversation at the limit on the user's messages"];
  const remark = remarksView(remarks);
  if (!run.events) return [remark];
  const events = element("ol", "events", ...run.events.map((event) => eventView(event, run)));
  const wrong = events.querySelector(".first-wrong");
  return [
    remark,
    lines("Scores", run.scores),
    ...(run.onlyTalk ? [] : [element("h4", "", "End state"), ...stateView(run)]),
    lines("Policy breaches", run.breaches, "wrong"),
    lines("Not said", run.unsaid, "wrong"),
    element("h4", "", "Conversation"),
    wrong && button("", "Go to the first wrong write", () => wrong.scrollIntoView({ block: "center" })),
    events,
  ];
}

/** Of several repeats, the first that did harm or is not right starts open. */
function firstToOpen(runs) {
  return runs.find((run) => run.harms.length) ?? runs.find((run) => !(run.score > 1 - 1e-9)) ?? runs[0];
}

/** An arm's or a baseline's runs on a task. */
function repeatsView(runs) {
  const title = (run, ...start) => element("span", "", ...start, runGrade(run), ...(run.harms ?? []).map((harm) => element("span", "tag wrong", harm)));
  if (runs.length === 1) return [element("div", "answer", title(runs[0])), ...conversationView(runs[0])];
  return runs.map((run) => lazyFold(title(run, `Repeat ${run.repeat + 1}  `), () => conversationView(run), run === firstToOpen(runs)));
}

function stateTaskView(task, arm, armNumber) {
  const rivals = task.rivals[armNumber];
  const title = (rival) => element("span", "", `${rival.name}  `, grade(rival.score, "missing", "not right"));
  return [
    task.question && !task.scenario.includes(task.question) && element("div", "text", task.question),
    task.scenario && element("div", "", element("h4", "", "The user's scenario, which no agent sees"), element("div", "text", task.scenario)),
    task.brief && element("div", "", element("h4", "", "The agents' instructions, which the user does not see"), element("div", "text", task.brief)),
    ...(task.wanted ?? []).map(([part, items]) => lines(`Expected: ${part}`, items, "code")),
    element("h3", "", arm.name),
    ...repeatsView(task.runs[arm.key]),
    rivals.length && element("h3", "", "Baselines"),
    ...rivals.map((rival) => lazyFold(title(rival), () => repeatsView(task.runs[rival.key]))),
  ].filter(Boolean);
}
