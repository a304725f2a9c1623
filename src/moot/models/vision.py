"""What is known without a call about a model and images: whether it takes them, and the most that one can cost."""

from pathlib import Path

from moot.models.scripted import ScriptedModel
from moot.models.spec import ModelSpec
from moot.records.image import Image

MAX_IMAGE_TOKENS = 50_000
"""gpt-4o-mini, which counts the most, bills 2,833 tokens and 5,667 for each of up to eight tiles."""
_MIN_IMAGE_BOUND = 8192
"""Some models scale a small image up, and cut it into many tiles."""
_SMALLEST_PATCH = 16


def why_no_vision(spec: ModelSpec, base: Path) -> str | None:
    """Why the model cannot be sent images. None if it can be, or if only its server can say."""
    if spec.vision is False:
        return "it has `vision: false`. Choose a model that can see"
    if spec.provider == "local":
        return "the embedded engine reads only text. Serve a vision model with llama-server, Ollama or vLLM"
    if spec.provider == "python" and not spec.vision and not isinstance(spec.function(base), ScriptedModel):
        return "a function may ignore them. If this one reads each message's `images`, set `vision: true`"
    return None


def max_image_tokens(spec: ModelSpec, image: Image) -> int:
    """An upper bound on the input tokens of one image. On Azure, a deployment's name need not show its model."""
    if "4o-mini" in spec.name.lower() or spec.provider == "azureopenai":
        return MAX_IMAGE_TOKENS
    patches = (image.width // _SMALLEST_PATCH + 2) * (image.height // _SMALLEST_PATCH + 1)
    return min(max(patches, _MIN_IMAGE_BOUND), MAX_IMAGE_TOKENS)
