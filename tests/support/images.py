"""Small drawn images, and a server's reply that depends on them."""

import base64
import io
import random

import PIL.Image

from tests.support.server import completion

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
IMAGE_TOKENS = 700
QUESTION = "What colour is it?"


def draw(colour="red", form="PNG", side=32, **options):
    PIL.Image.new("RGB", (side, side), COLOURS[colour]).save(saved := io.BytesIO(), form, **options)
    return saved.getvalue()


def noise(side, form="PNG"):
    PIL.Image.frombytes("RGB", (side, side), random.Random(0).randbytes(3 * side**2)).save(saved := io.BytesIO(), form)
    return saved.getvalue()


def data_url(data, media_type="image/png"):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def colour_of(data):
    pixel = PIL.Image.open(io.BytesIO(data)).convert("RGB").getpixel((0, 0))
    return list(COLOURS)[pixel.index(max(pixel))]


def urls_in(body):
    parts = (
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    )
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def seeing(body):
    """Names the colour of the last image."""
    urls = urls_in(body)
    colour = colour_of(base64.b64decode(urls[-1].partition(",")[2])) if urls else "unknown"
    tokens = 20 + IMAGE_TOKENS * len(urls)
    return completion(f"Draw {body.get('seed')}.\nAnswer: {colour}", input_tokens=tokens, model=body["model"])
