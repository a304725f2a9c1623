"""The HTTP APIs that a user's own program may call, and how a call in one reaches any model."""
