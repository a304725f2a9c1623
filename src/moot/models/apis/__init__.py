"""The HTTP APIs that an external program may call, and their translation for models that lack them."""
