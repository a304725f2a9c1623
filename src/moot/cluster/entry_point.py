"""The package's entry point. It imports the rest only when a scheduler is given."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from moot.runner.session import Session


@asynccontextmanager
async def use_cluster(session: Session, scheduler: str | None, *, unsafe_code: bool) -> AsyncIterator[Session]:
    """Yield a session that runs on the scheduler's workers, or the session itself if there is no scheduler."""
    if scheduler is None:
        yield session
        return
    from moot.cluster.session import Cluster

    cluster = Cluster(session, scheduler, unsafe_code)
    try:
        yield await cluster.open()
    finally:
        await cluster.workers.close()
