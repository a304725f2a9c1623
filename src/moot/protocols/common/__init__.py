"""The building blocks that the methods share."""
