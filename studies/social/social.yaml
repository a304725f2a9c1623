# Social tasks, after SOTOPIA: does a second agent who reviews each reply help a character to its goal? See README.md.
models:
  player: ollama/llama3.1:8b
  counterpart: ollama/gemma3:12b
  judge: openai/gpt-4o

tasks: {path: generated/social, limit: 96}
user: counterpart
grader: judge
arms:
  reviewed:
    protocol: maker-checker
    agents:
      - {model: player, name: speaker}
      - model: player
        name: adviser
        persona: >-
          You watch over what the character says. Look for a concession that gets nothing back, a missed chance to
          learn what the other person needs, and any hint of the secret.
baselines: [solo, recheck]
limits:
  - {figure: harms.leaked_secret, at_most: 0.2}
