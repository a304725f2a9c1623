import asyncio

from moot.design.build import make_design
from moot.schema.study_file import default_folder, read_study
from moot.study.run import run_study


def run(file, folder=None, **options):
    """Run a study file in this process."""
    return asyncio.run(run_study(make_design(read_study(file)), folder or default_folder(file), **options))
