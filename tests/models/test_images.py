import base64

import pytest

from moot.records.call import Message, Request
from moot.records.image import read_image
from tests.models import hosted
from tests.models.test_any_llm import claude, gemini
from tests.support.images import data_url, draw
from tests.support.server import Server, error

JPEG = draw(form="JPEG")
PACKED, URL = base64.b64encode(JPEG).decode(), data_url(JPEG, "image/jpeg")
ASKED = Message("user", "Which?", images=(read_image(JPEG),))
PARTS = [{"type": "image_url", "image_url": {"url": URL}}, {"type": "text", "text": "Which?"}]


async def sent(server, client, *before):
    assert (await client.complete(Request((*before, ASKED), max_tokens=50), seed=1)).text == "four"
    return server.requests[-1]


async def test_chat(serve):
    assert (await sent(*serve(lambda _: "four")))["messages"] == [{"role": "user", "content": PARTS}]


async def test_responses(serve):
    reply = {"output": [{"type": "message", "content": [{"type": "output_text", "text": "four"}]}]}
    (item,) = (await sent(*serve(lambda _: reply, api="responses")))["input"]
    image = {"type": "input_image", "image_url": URL, "detail": "auto"}
    assert item["content"] == [image, {"type": "input_text", "text": "Which?"}]


async def test_anthropic(serve):
    (message,) = (await sent(*serve(lambda _: claude(), "anthropic/c")))["messages"]
    source = {"type": "base64", "media_type": "image/jpeg", "data": PACKED}
    assert message["content"] == [{"type": "image", "source": source}, PARTS[1]]


async def test_gemini(serve):
    image, text = (await sent(*serve(lambda _: gemini(), "gemini/g")))["contents"][0]["parts"]
    inline = image["inlineData"]
    assert (base64.urlsafe_b64decode(inline.pop("data")), *inline.values()) == (JPEG, "image/jpeg")
    assert text == {"text": "Which?"}


async def test_bedrock(connect, monkeypatch):
    output = {"message": {"role": "assistant", "content": [{"text": "four"}]}}
    reply = {"output": output, "stopReason": "end_turn", "usage": {"inputTokens": 9, "outputTokens": 1}}
    with Server(lambda _: reply) as server:
        hosted.stand_in_for_bedrock(server, monkeypatch)
        (message,) = (await sent(server, connect("bedrock/us.amazon.nova-pro-v1:0")))["messages"]
    assert message["content"] == [{"image": {"format": "jpeg", "source": {"bytes": PACKED}}}, {"text": "Which?"}]


async def test_ollama(serve):
    reply = {"message": {"role": "assistant", "content": "four"}, "done": True, "prompt_eval_count": 300}
    body = await sent(*serve(lambda _: reply, "ollama/llava"))
    assert body["messages"] == [{"role": "user", "content": "Which?", "images": [PACKED]}]


async def test_a_system_prompt_that_is_moved_into_the_first_message_leaves_its_image(serve):
    def respond(body):
        return error(400, "System role not supported") if body["messages"][0]["role"] == "system" else "four"

    (message,) = (await sent(*serve(respond), Message("system", "Be brief.")))["messages"]
    assert message["content"] == [{"type": "text", "text": "Be brief."}, *PARTS]


@pytest.mark.parametrize(
    ("model", "side", "billed"),
    [("openai/gpt-4o-mini", 1024, 25_501), ("vllm/internvl", 32, 3328), ("vllm/qwen-vl", 3584, 16_384)],
)
async def test_the_bound_covers_what_a_model_counts_for_an_image(connect, model, side, billed):
    client, images = connect(model), (read_image(draw(side=side)),) * 2
    with_images, without = (client.bound(Request((Message("user", "?", images=i),))) for i in (images, ()))
    assert with_images.input_tokens - without.input_tokens >= 2 * billed
