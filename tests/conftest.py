import functools
import gc
import os
import ssl
import sys

import pytest
from hypothesis import settings

# The embedded engine's threads spin as they wait, which crawls beside other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# So do NumPy's, in each process that imports it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Many tests start moot afresh, which is several times slower without cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Each client of a provider's SDK would read the machine's certificates again.
ssl.create_default_context = functools.cache(ssl.create_default_context)
# The garbage collector would otherwise spend its time on the modules, the tests and calls that are waiting.
gc.set_threshold(40_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    # Tests wait for servers and the disk about a fifth of the time.
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """A study's folder joins `sys.path`, and each later study would search it for every import of its program."""
    monkeypatch.setattr(sys, "path", list(sys.path))
