"""The engine process. It reads one line of settings, writes reports as JSON lines, and exits with its parent."""

import json
import math
import os
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from moot.models.embedded.weights import find_weights
from moot.util.errors import MootError

_LARGE_MODEL_BYTES = 2**30
_LARGE_MODEL_SLOTS = 4
"""Each slot has a cache of its own, which for such a model can take a gigabyte."""


def main() -> None:
    # llama.cpp prints to standard output too, so reports get a descriptor of their own.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(**fields: object) -> None:
        reports.write(json.dumps(fields) + "\n")

    settings = json.loads(sys.stdin.readline())
    cache_folder = settings["cache_folder"]
    watchdog = threading.Thread(target=_exit_with_parent, args=(settings["parent"], cache_folder), daemon=True)
    watchdog.start()
    try:
        weights = find_weights(settings["name"], Path(settings["base"]), lambda note: report(note=note))
        slots = settings["slots"]
        if not settings["slots_chosen"] and weights.stat().st_size > _LARGE_MODEL_BYTES:
            slots = min(slots, _LARGE_MODEL_SLOTS)
        server = _start_server(weights, settings["key"], slots, settings["window"], cache_folder)
    except MootError as error:
        report(error=str(error))
    except OSError as error:
        report(error=f"{error}. MOOT_CACHE and HF_HOME choose where models are kept.")
    except Exception:
        traceback.print_exc()
        report(error="the engine could not load it.", see_log=True)
    else:
        report(url=server.listening_address, slots=slots)
    watchdog.join()


def _exit_with_parent(parent: int, cache_folder: str) -> None:
    # Polled, since a pipe's end would be missed while any fork of the parent held it open.
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    finally:
        shutil.rmtree(cache_folder, ignore_errors=True)
        os._exit(0)


def _start_server(weights: Path, key: str, slots: int, window: int, cache_folder: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [key]
    params.ui = params.endpoint_slots = False
    params.slot_save_path = cache_folder + os.sep
    params.n_parallel, params.n_ctx = slots, slots * window
    params.n_threads_http = slots + 2
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _usable_cores()
    # With these two, a seed gives the same reply whatever else is being decoded.
    params.kv_unified = False
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.cache_ram_mib, params.cache_idle_slots = 0, False
    params.ctx_shift = params.warmup = params.fit_params = False
    params.verbosity = 1
    return xllamacpp.Server(params)


def _usable_cores() -> int:
    """The number of usable cores, within a container's limits. More threads than that slow llama.cpp greatly."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


if __name__ == "__main__":
    main()
