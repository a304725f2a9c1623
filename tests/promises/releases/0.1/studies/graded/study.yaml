tasks:
  - name: rubric
    rows: [{question: "Explain why ice floats.", rubric: It says that ice is less dense.}]
  - name: facts
    rows: [{question: "Explain what ice is.", facts: [Ice is frozen water., Ice floats.]}]
  - name: math
    kind: math
    rows:
      - {question: "Simplify the root of 8.", answer: '2\sqrt{2}'}
      - {question: "Simplify the root of 12.", answer: '2\sqrt{3}'}
  - name: own
    kind: number
    grader: "marking:nearly"
    rows: [{question: "What is 7 plus one?", answer: 8}]
  - name: choice
    rows: [{question: "Which planet is red?", choices: [Mars, Venus, Saturn], answer: A}]
  - name: boolean
    kind: boolean
    rows: [{question: "Is ice cold?", answer: "yes"}]
  - name: label
    kind: label
    labels: [approve, reject]
    rows: [{question: "Should this receipt be paid?", answer: approve}]
  - name: text
    kind: text
    rows: [{question: "Name frozen water.", answer: ice}]
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
  large: {model: openai/simulated-large, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 2, output: 8}}
grader: large
arms:
  team: {protocol: debate, agents: [small, small], rounds: 1}
baselines: [vote]
