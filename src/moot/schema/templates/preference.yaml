# Does a team write better than one agent that spends the same tokens? These tasks have no right answers, so a judge
# compares the answers in pairs, without knowing who wrote them.
#
#   moot plan study.yaml   what it will cost and can show, with no model call
#   moot run study.yaml    run it, or resume it

tasks:
  kind: preference
  # Replace `rows` with `path: briefs.csv`, a file with a column `question`, and perhaps `documents`. A verdict takes
  # about 100 tasks. `moot tasks briefs.csv --kind preference` shows how the file is read.
  rows:
    - question: Tell a customer that their order will be a week late.
    - question: Explain to a new colleague why every change to our code is reviewed.
    - question: Write a notice that the office will be closed on Friday for repairs.
  criteria:                     # only the judge reads these
    - It does all that was asked, and invents no facts
    - A busy reader could act on it

models:
  writer:
    model: openai/gpt-6-luna    # provider/name; the key is read from OPENAI_API_KEY
    max_tokens: 4096            # for one reply, thinking included
  judge:
    model: anthropic/claude-haiku-4-5   # choose a model that no arm uses, since models favour their own writing
grader: judge

arms:
  team:
    protocol: debate            # `moot protocols` lists the others, with their options
    agents: [writer, writer, writer]
    rounds: 1                   # exchanges after the independent first answers
    selector: synthesis         # one more call merges the answers

margin: 0.1                     # a lead of under 10 more wins than losses in 100 tasks counts as a tie
cap: {cost: 10}                 # dollars, over all the runs of this study
