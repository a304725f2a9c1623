"""The way in. It imports nothing more until a cluster is asked for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moot.runner.session import Session


@asynccontextmanager
async def spread(session: Session, scheduler: str | None, *, unsafe_code: bool) -> AsyncIterator[Session]:
    """The session on the scheduler's workers; without a scheduler, the session itself."""
    if scheduler is None:
        yield session
        return
    from moot.cluster.session import Cluster

    cluster = Cluster(session, scheduler, unsafe_code)
    try:
        yield await cluster.open()
    finally:
        await cluster.workers.close()
