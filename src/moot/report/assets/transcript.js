const FINISHES = {
  length: "cut off",
  loop: "went round in a loop",
  refusal: "refused",
  overflow: "prompt too long",
  tool_calls: "too many tool calls",
};

/** A baseline's zero may be a wrong answer or none, so it is called "not right". */
function grade(score, otherwise = "", zero = "wrong") {
  if (score === null || score === undefined) return element("span", "quiet", otherwise);
  if (score > 1 - 1e-9) return element("span", "right", "✓ right");
  if (score < 1e-9) return element("span", "wrong", `✗ ${zero}`);
  return element("span", "", `◐ ${score.toFixed(2)}`);
}

function fold(title, ...children) {
  return element("details", "", element("summary", "", title), ...children);
}

function speaker(turn) {
  if (turn.agent === undefined) return turn.role === "answer" ? "No seat" : turn.role;
  return `Agent ${turn.agent + 1}${turn.role === "answer" ? "" : `, ${turn.role}`}`;
}

function nameAsSeen(seen, by) {
  const own = seen.agent !== undefined && seen.agent === by.agent && seen.role === "answer";
  return (own ? "itself" : speaker(seen)) + (seen.round === by.round - 1 ? "" : ` in round ${seen.round}`);
}

function answerLine(said, label) {
  if (said.answer === null || said.answer === undefined) return element("div", "answer", "No answer");
  return element("div", "answer", `${label}: `, element("bdi", "", said.answer), "  ", grade(said.score));
}

function turnCard(run, number, cards) {
  const turn = run.turns[number];
  const saw = turn.saw ?? [];
  const reveal = (seen) => () => cards[seen].scrollIntoView({ block: "nearest", inline: "nearest" });
  const source = (seen) => button("", nameAsSeen(run.turns[seen], turn), reveal(seen));
  const facts = [
    turn.model,
    FINISHES[turn.finish],
    turn.confidence !== undefined && `${Math.round(100 * turn.confidence)}% confident`,
    number === run.final && "gives the final answer",
  ];
  const card = element(
    "div",
    number === run.final ? "turn final" : "turn",
    element("strong", "", speaker(turn)),
    element("small", "", facts.filter(Boolean).join(" · ")),
    element("small", "saw", saw.length ? "Saw" : "Saw no other turn", ...saw.map(source)),
    turn.evidence && element("small", "", `Read ${turn.evidence.join(", ")}`),
    turn.tools && element("small", "", `Used ${turn.tools.join(", ")}`),
    element("div", "text", turn.text),
    (turn.role === "answer" || turn.answer !== undefined) && answerLine(turn, "Read as"),
  );
  for (const [event, on] of [["mouseenter", true], ["focusin", true], ["mouseleave", false], ["focusout", false]]) {
    card.addEventListener(event, () => saw.forEach((seen) => cards[seen].classList.toggle("seen", on)));
  }
  return card;
}

/** One run of an arm: its final answer, then a row of turns for each round. */
function runView(run) {
  const cards = [];
  const rounds = new Map();
  run.turns.forEach((turn, number) => {
    cards.push(turnCard(run, number, cards));
    if (!rounds.has(turn.round)) rounds.set(turn.round, element("div", "round"));
    rounds.get(turn.round).append(cards[number]);
  });
  const remarks = [run.selector && `Selector: ${run.selector}`, ...run.remarks];
  return element(
    "div",
    "",
    run.status === "missing" ? element("div", "answer", "Missing") : answerLine(run, "Final answer"),
    remarksView(remarks),
    ...[...rounds].sort(([a], [b]) => a - b).flatMap(([round, row]) => [element("h4", "", `Round ${round}`), row]),
  );
}

function rivalView(rival, runs) {
  const votes = rival.votes.map(([answer, count]) => `${answer} (${count})`).join(", ");
  return fold(
    element("span", "", `${rival.name}  `, grade(rival.score, "missing", "not right")),
    votes && element("p", "text", `Votes among the runs drawn${runs.length > 1 ? " in the first repeat" : ""}: ${votes}`),
    runs.length && element("p", "quiet", "Its first run:"),
    runs.length && runView(runs[0]),
  );
}

function imagesView(task) {
  const view = (src, number) => Object.assign(element("img", ""), { src, alt: `Image ${number + 1} of the task` });
  return task.images && element("div", "images", ...task.images.map(view));
}

function taskView(task, arms, armNumber, filter) {
  const arm = arms[armNumber];
  if (task.fix) return repairTaskView(task, arms, armNumber);
  if (task.hasState) return stateTaskView(task, arm, armNumber);
  const runs = task.runs[arm.key];
  const documents = (task.evidence ?? []).flatMap(([title, text]) => [element("h4", "", title), element("div", "text", text)]);
  if (task.judged) return preferenceTaskView(task, arm, documents, filter);
  const rivals = task.rivals[armNumber];
  return [
    imagesView(task),
    task.question && element("div", "text", [task.question, ...task.choices].join("\n")),
    task.gold && element("p", "text", element("strong", "", "Correct answer: "), task.gold),
    documents.length && fold("Evidence", ...documents),
    ...runs.flatMap((run, repeat) => [
      element("h3", "", runs.length > 1 ? `${arm.name}, repeat ${repeat + 1}` : arm.name),
      runView(run),
    ]),
    rivals.length && element("h3", "", "Baselines"),
    ...rivals.map((rival) => rivalView(rival, task.runs[rival.key])),
  ].filter(Boolean);
}
