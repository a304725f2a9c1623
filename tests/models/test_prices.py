import pytest
from genai_prices import Usage as ListedUsage
from genai_prices import calc_price

from moot.records.call import Usage
from tests.models.helpers import ask, request
from tests.support.server import completion


@pytest.mark.parametrize(
    ("model", "listed_under"),
    [
        ("openai/gpt-4o-mini", "openai"),
        ("anthropic/claude-sonnet-4-5", "anthropic"),
        ("gemini/gemini-2.5-pro", "google"),
    ],
)
@pytest.mark.parametrize("read", [900, 200_000, 200_001])
async def test_prices_agree_with_the_price_library(connect, model, listed_under, read):
    listed = ListedUsage(input_tokens=read, cache_read_tokens=300, output_tokens=70)
    expected = float(calc_price(listed, model.partition("/")[2], provider_id=listed_under).total_price)
    client = connect(model)
    assert client.price(Usage(1, read, 70, 0, 300)) == pytest.approx(expected)
    assert client.bound(request("x" * read, max_tokens=70)).cost > expected


async def test_no_price_is_inferred_for_a_base_url_or_an_unknown_model(connect):
    for client in (
        connect("openai/gpt-4o", base_url="http://localhost/v1"),
        connect("openai/mine"),
        connect("local/a/b"),
    ):
        assert (client.priced, client.price(Usage(1, 5, 5)), client.bound(request()).cost) == (False, None, None)


async def test_the_studys_price_wins(connect):
    client = connect("openai/gpt-4o", price={"input": 2, "output": 10, "cached_input": 1})
    assert client.price(Usage(1, 1000, 100, 0, 400)) == pytest.approx((600 * 2 + 400 + 1000) / 1e6)
    assert client.price(Usage(1, None, 100)) is None


@pytest.mark.parametrize("text", ["1" * 999, "😀龘" * 300])
async def test_the_bound_covers_a_token_for_each_byte(connect, text):
    bound = connect().bound(request(text))
    assert len(text.encode()) < bound.input_tokens < len(text.encode()) + 150
    assert bound.output_tokens == 50


async def test_a_server_that_passes_the_bound_widens_it(serve, notes):
    _, client = serve(lambda _: completion("ok", input_tokens=3000, output_tokens=80))
    await ask(client)
    bound = client.bound(request())
    assert (bound.input_tokens >= 3000, bound.output_tokens >= 80, len(notes)) == (True, True, 2)
