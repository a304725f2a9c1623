import os

from hypothesis import settings

# The embedded engine's threads spin as they wait, which crawls beside other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
