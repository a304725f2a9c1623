"""Converting a Llama-architecture model from safetensors to a GGUF at Q8_0, with numpy alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from moot.util.errors import MootError

_Q8 = gguf.GGMLQuantizationType.Q8_0
_NUMPY_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


class NotConvertible(MootError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"moot cannot convert it, because {reason}. Name a GGUF of it: local/OWNER/NAME-GGUF.")


def check_convertible(folder: Path) -> None:
    """Raise if the model would be converted wrongly. This needs only its configuration files, not its weights."""
    config = _read_json(folder / "config.json")
    if config.get("model_type") != "llama":
        raise NotConvertible(f"its architecture is {config.get('model_type')}, not llama")
    unusual = ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config", "rope_interleaved")
    if used := [name for name in unusual if config.get(name)]:
        raise NotConvertible(f"it uses {used[0]}")
    if _rope_config(config).get("rope_type", "default") != "default" or config.get("hidden_act", "silu") != "silu":
        raise NotConvertible("its layers are not the usual ones")
    _pre_tokenizer_name(_read_json(folder / "tokenizer.json"))
    _chat_template(folder)


def convert(folder: Path, target: Path) -> None:
    check_convertible(folder)
    config = _read_json(folder / "config.json")
    heads, layers = config["num_attention_heads"], config["num_hidden_layers"]
    key_heads = config.get("num_key_value_heads") or heads
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(_rope_config(config).get("rope_theta", 10000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weights in _read_tensors(folder):
        if name.endswith("inv_freq"):
            continue
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed is None:
            raise NotConvertible(f"it has an unknown tensor, {name}")
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = _pair_rotary_rows(weights, heads if "q_proj" in name else key_heads)
        if weights.ndim == 2 and weights.shape[1] % 32 == 0:
            writer.add_tensor(renamed, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
        else:
            writer.add_tensor(renamed, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _rope_config(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config


def _pair_rotary_rows(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def _read_tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for file in sorted(folder.glob("model*.safetensors")):
        with file.open("rb") as stream:
            header_size = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(min(header_size, file.stat().st_size)))
            header.pop("__metadata__", None)
            for name, tensor in header.items():
                if tensor["dtype"] not in _NUMPY_TYPES:
                    raise NotConvertible(f"its weights are {tensor['dtype']}")
                start, end = tensor["data_offsets"]
                stream.seek(8 + header_size + start)
                stored = np.frombuffer(stream.read(end - start), _NUMPY_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
                if tensor["dtype"] == "BF16":
                    yield name, (stored.astype(np.uint32) << 16).view(np.float32)
                else:
                    yield name, stored.astype(np.float32)


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer_name(tokenizer))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    settings = _read_json(folder / "tokenizer_config.json")
    for role, add in (("bos", writer.add_bos_token_id), ("eos", writer.add_eos_token_id)):
        if token := settings.get(f"{role}_token"):
            add(tokens.index(token if isinstance(token, str) else token["content"]))
    # The chat template writes the opening token where the model wants one.
    writer.add_add_bos_token(False)
    writer.add_chat_template(_chat_template(folder))


def _pre_tokenizer_name(tokenizer: dict[str, Any]) -> str:
    first = tokenizer.get("pre_tokenizer") or {}
    steps = first.get("pretokenizers", [first])
    name = _PRE_TOKENIZERS.get(tuple(step.get("type") for step in steps))
    usual = all(step.get("individual_digits", True) and not step.get("add_prefix_space") for step in steps)
    if name is None or not usual or tokenizer.get("normalizer") or tokenizer["model"].get("type", "BPE") != "BPE":
        raise NotConvertible("its tokenizer is of another kind")
    return name


def _chat_template(folder: Path) -> str:
    file = folder / "chat_template.jinja"
    if file.exists():
        return file.read_text("utf-8")
    template = _read_json(folder / "tokenizer_config.json").get("chat_template")
    if not isinstance(template, str):
        raise MootError("it has no chat template. Choose a chat model; its name often ends in Instruct.")
    return template


def _read_json(file: Path) -> dict[str, Any]:
    if not file.exists():
        raise NotConvertible(f"it has no {file.name}")
    content: dict[str, Any] = json.loads(file.read_bytes())
    return content
