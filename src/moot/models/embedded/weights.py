"""From what follows `local/` to a GGUF file on this machine."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from moot.models.identity import file_identity
from moot.util.errors import MootError, did_you_mean

_ON_THE_HUB = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf)|:(?P<quantisation>[\w-]+))?")
_PREFERRED = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "F16", "BF16")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")

Note = Callable[[str], None]


def cache_folder() -> Path:
    return Path(os.environ.get("MOOT_CACHE") or user_cache_path("moot", appauthor=False)) / "models"


def find_weights(name: str, base: Path, note: Note) -> Path:
    """Downloads and converts the first time; after that it needs no network."""
    path = base / Path(name).expanduser()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise MootError(f"{path} is not a GGUF file.")
        return path
    if path.is_dir():
        if not any(path.glob("model*.safetensors")):
            raise MootError(f"{path} holds no model*.safetensors. Name a model's folder, or a GGUF file itself.")
        return _cached(f"{path.name}-{file_identity(path)}", lambda target: _convert(path, target, note))
    wanted = _ON_THE_HUB.fullmatch(name)
    if wanted is None or (name.endswith(".gguf") and not wanted["file"]):
        raise MootError(f"there is no file {path}, and a model on the hub is named like local/OWNER/NAME.")
    return _cached(name, lambda target: _fetch(wanted, target, note))


def _cached(name: str, make: Callable[[Path], Path]) -> Path:
    """`make` writes the file that it is given, or returns another that is kept in the hub's own cache."""
    folder, stem = cache_folder(), re.sub(r"[^\w.-]", "--", name)
    converted, pointer = folder / f"{stem}.Q8_0.gguf", folder / f"{stem}.path"
    if converted.exists():
        return converted
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{stem}.lock"):
        if converted.exists():
            return converted
        if pointer.exists() and (kept := Path(pointer.read_text("utf-8"))).is_file():
            return kept
        partial = folder / f"{stem}.partial"
        try:
            made = make(partial)
            if made != partial:
                pointer.write_text(str(made), "utf-8")
                return made
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            return partial.replace(converted)
        finally:
            partial.unlink(missing_ok=True)


def _convert(folder: Path, target: Path, note: Note) -> Path:
    from moot.models.embedded.convert import convert

    note(f"converting it, once, into {target.parent}")
    convert(folder, target)
    return target


def _fetch(wanted: re.Match[str], target: Path, note: Note) -> Path:
    from huggingface_hub import HfApi, hf_hub_download
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

    from moot.models.embedded.convert import check

    repo = wanted["repo"]
    try:
        listing = HfApi().model_info(repo, timeout=20)
        files = [file.rfilename for file in listing.siblings or ()]

        def download(names: list[str]) -> Path:
            first, *_ = [Path(hf_hub_download(repo, name, revision=listing.sha)) for name in names]
            return first

        tensors = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file)]
        any_gguf = any(file.endswith(".gguf") for file in files)
        if wanted["file"] or wanted["quantisation"] or any_gguf or not tensors or "config.json" not in files:
            chosen = choose_gguf(files, wanted["file"], wanted["quantisation"])
            note(f"downloading {chosen[0]} from the Hugging Face hub, once")
            return download(chosen)
        folder = download([file for file in _SMALL_FILES if file in files]).parent
        check(folder)
        note("downloading it from the Hugging Face hub, once")
        download(tensors)
    except MootError:
        raise
    except GatedRepoError:
        raise MootError(f"{repo} is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
    except Exception as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise MootError(f"cannot download {repo}: the hub has no such model, or it needs HF_TOKEN.") from None
        raise MootError(f"cannot download {repo} ({type(error).__name__}: {error}).") from None
    return _convert(folder, target, note)


def choose_gguf(files: list[str], file: str | None, quantisation: str | None) -> list[str]:
    """The files of one GGUF, which may come in shards, the first shard first."""
    ggufs = sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name)
    whole = sorted({_SHARD.sub("", name) for name in ggufs}, key=lambda name: (len(name), name))
    if not whole:
        raise MootError("its repository holds no GGUF file" + ("." if file or quantisation else " or safetensors."))
    if file:
        matches = [name for name in whole if name == _SHARD.sub("", file)]
    else:
        tags = (quantisation,) if quantisation else _PREFERRED
        matches = [name for tag in tags for name in whole if re.search(rf"(?i)(^|[-._]){tag}\.gguf$", name)]
        if not quantisation and len(whole) == 1:
            matches = whole
    if not matches:
        asked = file or quantisation or _PREFERRED[0]
        raise MootError(
            f"its repository has no {asked}. Name a file: local/OWNER/NAME/FILE. {did_you_mean(asked, whole)}"
        )
    return [name for name in ggufs if _SHARD.sub("", name) == matches[0]]
