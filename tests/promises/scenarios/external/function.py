"""This imports moot, whose files must not be taken for a part of the program."""

from asking import note, solve

import moot  # noqa: F401


def team(task, base_url, api_key, model):
    return solve(task, False, base_url, api_key, model)


def silent(task, base_url, api_key):
    note(f"said nothing on {task['id']}")
    return ""
