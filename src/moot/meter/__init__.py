"""The one way to a model: every call is replayed, shared, capped and recorded here."""
