"""The loopback provider is what the official SDKs expect, so moot's other tests can rely on it."""

import json

from benchmarks.side_by_side.agents import QUESTION

BODY = {"model": "test", "max_tokens": 50, "messages": [{"role": "user", "content": QUESTION.format(100)}]}
FATES = {1: None, 2: "expired", 3: "cancelled", 4: (400, "No.")}


def test_openai_sdk(provider):
    import openai
    from openai.types.chat import ChatCompletion

    provider.fate = lambda body: FATES[body["seed"]]
    client = openai.OpenAI(base_url=provider.url, api_key="none", _strict_response_validation=True)
    url = "/v1/chat/completions"
    lines = [{"custom_id": f"n{n}", "method": "POST", "url": url, "body": BODY | {"seed": n}} for n in FATES]
    file = client.files.create(file="\n".join(map(json.dumps, lines)).encode(), purpose="batch")
    made = [
        client.batches.create(input_file_id=file.id, endpoint=url, completion_window="24h", metadata={"n": str(n)})
        for n in range(3)
    ]
    assert [batch.metadata["n"] for batch in client.batches.list(limit=2)] == ["2", "1", "0"]
    batch = client.batches.retrieve(made[0].id)
    assert (made[0].status, batch.status, batch.request_counts.total) == ("in_progress", "expired", 4)
    output = json.loads(client.files.content(batch.output_file_id).text)
    assert "Answer:" in ChatCompletion.model_validate(output["response"]["body"]).choices[0].message.content
    assert len(client.files.content(batch.error_file_id).text.splitlines()) == 3


def test_anthropic_sdk(provider):
    import anthropic
    from anthropic.types.messages import MessageBatchIndividualResponse

    provider.fate = lambda body: FATES[body["max_tokens"]]
    client = anthropic.Anthropic(base_url=provider.url[:-3], api_key="none", _strict_response_validation=True)
    requests = [{"custom_id": f"n{n}", "params": BODY | {"max_tokens": n}} for n in FATES]
    made = [client.messages.batches.create(requests=requests).id for _ in range(3)]
    assert [batch.id for batch in client.messages.batches.list(limit=2)] == made[::-1]
    assert client.messages.batches.retrieve(made[0]).processing_status == "ended"
    results = [
        MessageBatchIndividualResponse.model_validate(line.to_dict())
        for line in client.messages.batches.results(made[0])
    ]
    assert [line.result.type for line in results] == ["errored", "canceled", "expired", "succeeded"]
