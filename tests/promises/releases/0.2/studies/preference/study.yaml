tasks:
  kind: preference
  criteria: [It invents no facts]
  rows: [{question: "Explain why ice floats."}, {question: "Explain what ice is."}, {question: "Explain ice to a child."}]
models:
  small: {model: openai/simulated, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 1, output: 4}}
  large: {model: openai/simulated-large, base_url: "http://localhost:29417/v1", max_tokens: 200, price: {input: 2, output: 8}}
grader: large
arms:
  team: {protocol: debate, agents: [small, small], rounds: 1, selector: synthesis}
