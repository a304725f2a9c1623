"""The two ways in which a call can fail for good."""

from moot.util.errors import MootError


class TransportFailure(Exception):
    """This call got no reply, even with retries. Its task's score is missing, and the run goes on."""


class ModelUnusable(MootError):
    """No call to this model can succeed: a bad key, an unknown model, a dead server or a spent quota."""
