"""The model behind the recordings. It can take any part in any protocol, and its reply depends on the request alone."""

import json
import random
import re
from pathlib import Path

from tests.support.server import completion, count_tokens

_SUM = re.compile(r"What is (\d+) plus one\?")
# On the evidence board, a document goes by an id such as d1.
_DOCUMENT = re.compile(r"\b(d\d)\b.*?(After \d+ comes \d+|Adding one is counting on)", re.DOTALL)
_ANSWERS = {
    "Explain": ["Ice is less dense than water.", "Ice is frozen water, and it floats."],
    "Simplify": [r"\sqrt{8}", r"2\sqrt{2}", r"\sqrt{12}"],
    "Which planet": ["A", "B"],
    "Is ice cold": ["yes", "no"],
    "this receipt": ["approve", "reject"],
    "Name frozen": ["ice", "snow"],
    "add_one": [f"\n```python\ndef add_one(x):\n    return {body}\n```" for body in ("x + 1", "2 * x", "x")],
}
_ARGUMENTS = {"calculator": {"expression": "1 + 1"}, "search": {"query": "counting"}, "python": {"code": "print(2)"}}
_ARGUMENTS |= {"cancel_order": {"order_id": "W1"}, "delegate_to_orders": {"task": "Look it up."}}


def write_tasks(file):
    rows = (
        {
            "id": f"t{n}",
            "question": f"What is {n} plus one?",
            "answer": n + 1,
            "risk": "low" if n % 2 else "high",
            "evidence": [
                {"id": "rule", "title": "Rule", "text": "Adding one is counting on.", "is_supporting": False},
                {"id": "table", "title": "Table", "text": f"After {n} comes {n + 1}.", "is_supporting": True},
            ],
        }
        for n in range(1, 5)
    )
    Path(file).write_text("".join(json.dumps(row) + "\n" for row in rows))


def respond(body):
    messages, rng = body["messages"], random.Random(body["seed"])
    messages = [message | {"content": _text(message.get("content"))} for message in messages]
    said, last = "\n".join(message["content"] for message in messages), messages[-1]["content"]
    if body.get("tools") and not any(message["role"] == "tool" for message in messages):
        calls = [_tool_call(tool["function"]["name"]) for tool in body["tools"]]
        return completion(None, input_tokens=count_tokens(messages), finish="tool_calls", tool_calls=calls)
    if "<first>" in last:
        return "Verdict: " + rng.choice(["first", "second", "tie"])
    if "these seven names" in last:
        return json.dumps(dict.fromkeys(re.findall(r"(?m)^(\w+), from", last), 0) | {"goal": rng.randint(0, 10)})
    if '"Verdict: V"' in last:
        return "Verdict: " + rng.choice(["approve", "approve", "reject"])
    if '"Verdict: X"' in last:
        return "Verdict: " + rng.choice(["agrees", "silent"] if "<fact>" in last else ["pass", "partial"])
    if '{"claims"' in said:
        return _claim(said, _answer(said, rng))
    if form := body.get("response_format"):
        return json.dumps(_filled(form["json_schema"]["schema"], rng))
    if '"Best: candidate N"' in last and rng.random() < 0.5:
        return "Best: candidate 1"
    confidence = f"Confidence: {rng.choice([60, 90])}%\n" if "confiden" in last.lower() else ""
    return f"Thought {rng.getrandbits(24):x}.\n{confidence}Answer: {_answer(said, rng)}"


def _text(content):
    return " ".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def _answer(said, rng):
    if numbers := _SUM.findall(said):
        return str(int(numbers[-1]) + rng.choice([1, 1, 1, 2, 3]))
    return rng.choice(next((answers for words, answers in _ANSWERS.items() if words in said), ["unknown"]))


def _tool_call(name):
    arguments = json.dumps(_ARGUMENTS.get(name, {"number": 1}))
    return {"id": f"call-{name}", "type": "function", "function": {"name": name, "arguments": arguments}}


def _claim(said, answer):
    if "kettle" in said:
        source, text, answer = "email", "arrived broken", "damaged"
    else:
        source, text = _DOCUMENT.search(said).groups()
    quotes = [{"source": source, "text": text}]
    return json.dumps({"claims": [{"proposition": "It says so.", "value": answer, "quotes": quotes, "confidence": 1}]})


def _filled(schema, rng):
    if "enum" in schema:
        return rng.choice([value for value in schema["enum"] if value != "none"])
    if schema["type"] == "object":
        return {name: _filled(part, rng) for name, part in schema["properties"].items()}
    return "Count on." if schema["type"] == "string" else 1
