from moot.runner.scheduler import Progress as Progress
from moot.runner.scheduler import run_stage as run_stage
