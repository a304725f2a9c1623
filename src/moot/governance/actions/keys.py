"""Approvers' keys. The log holds only the public half, so anyone can verify a decision and nobody can forge one."""

import hashlib
import secrets
from typing import Any, TypeVar

from msgspec.structs import replace

from moot.governance.events import Decided, Signed
from moot.governance.state.action import sha256
from moot.governance.state.board import Board
from moot.util.errors import import_extra

Signable = TypeVar("Signable", Decided, Signed)


def _ed25519() -> Any:
    return import_extra("cryptography.hazmat.primitives.asymmetric.ed25519", "governance")


def new_secret() -> str:
    """Random, never chosen: the public key is in the log, so a weak secret could be guessed offline."""
    return secrets.token_hex(16)


def _message(board: Board, event: Decided | Signed) -> bytes:
    return sha256([board.docket, board.case, replace(event, signature="")]).encode()


class Key:
    def __init__(self, secret: str) -> None:
        seed = hashlib.sha256(b"moot approver " + secret.strip().encode(errors="replace")).digest()
        self._private = _ed25519().Ed25519PrivateKey.from_private_bytes(seed)
        self.public: str = self._private.public_key().public_bytes_raw().hex()

    def sign(self, board: Board, event: Signable) -> Signable:
        return replace(event, signature=self._private.sign(_message(board, event)).hex())


def authentic(board: Board, event: Decided | Signed) -> bool:
    """Whether an approver who is enrolled now signed this, in this docket and this case."""
    approver = board.approvers.get(event.by)
    if approver is None:
        return False
    invalid = import_extra("cryptography.exceptions", "governance").InvalidSignature
    try:
        public = _ed25519().Ed25519PublicKey.from_public_bytes(bytes.fromhex(approver.key))
        public.verify(bytes.fromhex(event.signature), _message(board, event))
    except (invalid, ValueError):
        return False
    return True
