"""Enrolling approvers, and their signing keys. The log holds only public keys, which verify but cannot sign."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from moot.governance.state.action import Refused, json_sha256
from moot.governance.state.board import Board
from moot.governance.state.events import (
    ApproverDecided,
    ApproverEnrolled,
    Contributed,
    PolicyAdopted,
    RecordSigned,
    SuggestionRuled,
)
from moot.governance.state.log import AuditLog
from moot.governance.state.role import as_names
from moot.util.errors import MootError, import_extra

Signed = ApproverDecided | RecordSigned | Contributed | SuggestionRuled | PolicyAdopted
Signable = TypeVar("Signable", bound=Signed)


def _ed25519() -> Any:
    return import_extra("cryptography.hazmat.primitives.asymmetric.ed25519", "governance")


def _signed_bytes(board: Board, event: Signed) -> bytes:
    return json_sha256([board.docket, board.case, replace(event, signature="")]).encode()


class SigningKey:
    def __init__(self, secret: str) -> None:
        seed = hashlib.sha256(b"moot approver " + secret.strip().encode(errors="replace")).digest()
        self._private = _ed25519().Ed25519PrivateKey.from_private_bytes(seed)
        self.public: str = self._private.public_key().public_bytes_raw().hex()

    def sign(self, board: Board, event: Signable) -> Signable:
        try:
            # Sign it as an auditor will read it, where a confidence of 1 has become 1.0.
            event = msgspec.json.decode(msgspec.json.encode(event), type=type(event))
        except (TypeError, ValueError) as error:
            raise MootError(f"Cannot record this: {error}.") from error
        return replace(event, signature=self._private.sign(_signed_bytes(board, event)).hex())


def has_valid_signature(board: Board, event: Signed) -> bool:
    """Whether a currently enrolled approver signed this event, for this docket and this case."""
    approver = board.approvers.get(event.by)
    if approver is None:
        return False
    invalid = import_extra("cryptography.exceptions", "governance").InvalidSignature
    try:
        public = _ed25519().Ed25519PublicKey.from_public_bytes(bytes.fromhex(approver.key))
        public.verify(bytes.fromhex(event.signature), _signed_bytes(board, event))
    except (invalid, ValueError):
        return False
    return True


def enrol(log: AuditLog, name: str, groups: Sequence[str] = ()) -> str:
    if not name or name != " ".join(name.split()) or not name.isprintable() or len(name) > 80:
        raise MootError(f"An approver's name is up to 80 plain characters, unlike {name!r}.")
    # The secret is random, never chosen: the public key is in the log, so a weak one could be guessed offline.
    secret = secrets.token_hex(16)
    with log.transaction() as transaction:
        board = transaction.board
        if name.casefold() in (role.name.casefold() for role in board.config.roles):
            raise MootError(f"{name!r} is a role, and a role cannot approve. Enrol a person.")
        if name.casefold() in map(str.casefold, board.approvers):
            raise MootError(f"{name!r} is an approver already. To replace a lost secret, revoke them first.")
        transaction.add(ApproverEnrolled(name, SigningKey(secret).public, as_names(groups, "groups")))
    return secret


def authenticate(board: Board, name: str, secret: str) -> SigningKey:
    key = SigningKey(secret)
    if (name, key.public) in board.revoked_keys:
        raise Refused(f"{name} is no longer an approver with that secret: it was revoked.")
    if name not in board.approvers or board.approvers[name].key != key.public:
        raise Refused("That name and secret do not match.")
    return key
