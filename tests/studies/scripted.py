"""A server's replies to the made-up tasks: always right, and in whatever form the prompt asks for."""

import json
import re

from moot.environments.social import Social
from moot.models.apis.api import content_text
from tests.studies.made_up import PROGRAM
from tests.support.coders import FIX
from tests.support.images import urls_in
from tests.support.server import completion

_ARITHMETIC = re.compile(r"What is (\d+)\+(\d+)\*(\d+)\+(\d+)-(\d+)\*(\d+)\?")
_ANSWERS = {
    "double": f"```python\n{PROGRAM}```",
    "biography of": "Answer:\n- Wrote a compiler.\n- Taught logic.",
    "White's next move": "Answer: a4",
    "e2e4 e7e5 g1": "Answer: f3",
    "the mill's": "Answer: Harbour",
    "(A) four": "Answer: A",
    "(B) four": "Answer: B",
    "(C) four": "Answer: C",
    "from the image": "Answer: B",
    "it red?": "Answer: yes",
}


def reply(body):
    # Flat counts keep the matched baselines, and so the tests, small.
    answer = completion(_text(body), input_tokens=100 + 20 * len(urls_in(body)), output_tokens=20, model=body["model"])
    if "edit_file" in json.dumps(body.get("tools")) and body["messages"][-1]["role"] != "tool":
        call = {"id": "call_1", "type": "function", "function": {"name": FIX[0], "arguments": json.dumps(FIX[1])}}
        answer["choices"][0]["message"]["tool_calls"] = [call]
    answer["usage"]["completion_tokens_details"] = {"reasoning_tokens": 10}
    return answer


def _text(body):
    # A ballot or a ruling that is not in its form is asked for again, with a schema.
    if schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
        return json.dumps({name: field.get("enum", ["Count."])[0] for name, field in schema["properties"].items()})
    asked = "\n".join(content_text(message["content"], []) for message in body["messages"])
    if "approve if the work is right" in asked or "These are its changes" in asked:
        return "Verdict: approve"
    if "Score person A" in asked:
        return json.dumps({name: highest for name, (_, highest) in Social.score_ranges.items()})
    if "about to say this" in asked:
        return "Verdict: approve"
    if "###STOP###" in asked:
        return "###STOP###"
    if "<fact>" in asked:
        return "Verdict: agrees"
    ending = next((answer for cue, answer in _ANSWERS.items() if cue in asked), "Answer: 4")
    if found := _ARITHMETIC.search(asked):
        a, b, c, d, e, f = map(int, found.groups())
        ending = f"Answer: {a + b * c + d - e * f}"
    return f"This is draw {body['seed']}.\n{ending}"
