import os
import sys

from hypothesis import settings

# The embedded engine's threads spin as they wait, which crawls beside other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Many tests start moot afresh, which is several times slower without cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
