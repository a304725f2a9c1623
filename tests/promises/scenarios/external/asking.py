"""What the programs share. moot must notice an edit to this file too."""

import json
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener


def note(line):
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"{line}\n")


def ask(text, base_url, api_key, model):
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": text}]}).encode()
    headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
    with build_opener(ProxyHandler({})).open(Request(f"{base_url}/chat/completions", body, headers)) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def solve(task, alone, *access):
    note(f"solved {task['id']}")
    first = ask(task["question"], *access)
    return first if alone else ask(f"{task['question']}\n\nA colleague wrote:\n{first}", *access)
