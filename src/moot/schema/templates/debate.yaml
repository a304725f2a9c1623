# Does a debate among three agents beat one agent that spends the same tokens?
#
#   moot plan study.yaml       what it will cost and can show, with no model call
#   moot register study.yaml   freeze the plan and the predictions
#   moot run study.yaml        run it, or resume it

# Generated tasks, so that this file works as it is. For your own, write `tasks: questions.csv`,
# with the columns `question` and `answer`; `moot tasks questions.csv` shows how it is read.
# If your tasks have no right answers, start from `moot init preference`.
tasks: {path: generated/word-problems, difficulty: 3, limit: 400}

models:
  main:
    model: openai/gpt-6-luna    # provider/name; the key is read from OPENAI_API_KEY
    # base_url: http://localhost:8000/v1   # any OpenAI-compatible server
    # api_key_env: MY_KEY                  # the variable that holds that server's key
    reasoning_effort: low       # leave it out for a model that does not think
    max_tokens: 4096            # for one reply, thinking included

arms:
  team:
    protocol: debate            # `moot protocols` lists the others, with their options
    agents: [main, main, main]
    rounds: 2                   # exchanges after the independent first answers

# Each spends what the team does: on more runs, or on a higher effort. Drop the last for a model that does not think.
baselines: [vote, self-revision, more-thinking]
match: total_tokens                # or output_tokens, reasoning_tokens, calls, cost
margin: 0.03                       # a smaller difference in accuracy counts as a tie
cap: {cost: 10}                    # dollars, over all the runs of this study
# stop_early: true                 # stop as soon as the verdict is settled

# What you expect, said before you know. A figure is a path into the result of `moot run --json`.
predictions:
  - {figure: comparisons.team.verdict, comparison: "==", value: team wins, label: The debate pays its way}
