"""Hashes and random draws that depend on content alone, never on timing or on the process."""

import hashlib
import random

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest(*parts: object) -> bytes:
    """A 16-byte hash of JSON-like values and records."""
    return hashlib.blake2b(_encode(parts), digest_size=16).digest()


def fingerprint(*parts: object) -> str:
    return digest(*parts).hex()


def seeded_rng(*parts: object) -> random.Random:
    return random.Random(digest(*parts))
