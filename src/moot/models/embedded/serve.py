"""The engine's own process. It reads one line of settings, reports in lines of JSON, and ends with its parent."""

import json
import math
import os
import shutil
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

import psutil

from moot.models.embedded.weights import find_weights
from moot.util.errors import MootError

_LARGE_MODEL_BYTES = 2**30
_SLOTS_FOR_A_LARGE_MODEL = 4
"""Each slot has a cache of its own, which for such a model can take a gigabyte."""


def main() -> None:
    # llama.cpp prints to standard output too, so reports get a descriptor of their own.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(**fields: object) -> None:
        reports.write(json.dumps(fields) + "\n")

    settings = json.loads(sys.stdin.readline())
    callbacks = threading.Thread(target=_end_with, args=(settings["parent"], settings["shelf"]), daemon=True)
    callbacks.start()
    try:
        weights = find_weights(settings["name"], Path(settings["base"]), lambda note: report(note=note))
        slots = settings["slots"]
        if not settings["slots_chosen"] and weights.stat().st_size > _LARGE_MODEL_BYTES:
            slots = min(slots, _SLOTS_FOR_A_LARGE_MODEL)
        server = _serve(weights, settings["key"], slots, settings["window"], settings["shelf"])
    except MootError as error:
        report(error=str(error))
    except OSError as error:
        report(error=f"{error}. MOOT_CACHE and HF_HOME choose where models are kept.")
    except Exception:
        traceback.print_exc()
        report(error="the engine could not load it.", see_log=True)
    else:
        report(url=server.listening_address, slots=slots)
    callbacks.join()


def _end_with(parent: int, shelf: str) -> None:
    # Polled, since a pipe's end would be missed while any fork of the parent held it open.
    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    finally:
        shutil.rmtree(shelf, ignore_errors=True)
        os._exit(0)


def _serve(weights: Path, key: str, slots: int, window: int, shelf: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [key]
    params.ui = params.endpoint_slots = False
    params.slot_save_path = shelf + os.sep
    params.n_parallel, params.n_ctx = slots, slots * window
    params.n_threads_http = slots + 2
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    # With these two, a seed gives the same reply whatever else is being decoded.
    params.kv_unified = False
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.cache_ram_mib, params.cache_idle_slots = 0, False
    params.ctx_shift = params.warmup = params.fit_params = False
    params.verbosity = 1
    return xllamacpp.Server(params)


def _cores() -> int:
    """More threads than cores slow llama.cpp many times over, so a container's limits count."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        pass
    return min(limits)


if __name__ == "__main__":
    main()
