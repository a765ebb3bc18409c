"""SmolLM2-135M-Instruct as GGUF files, converted without PyTorch."""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from decoders.gguf_models import Floats, finish

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _download(name: str) -> bytes:
    return Path(hf_hub_download(REPOSITORY, name)).read_bytes()


def _weights() -> dict[str, Floats]:
    weights = {}
    for name, tensor in safetensors.deserialize(_download("model.safetensors")):
        # NumPy has no bf16, which is the upper half of an f32.
        assert tensor["dtype"] == "BF16", name
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        weights[name] = bits.view(np.float32).reshape(tensor["shape"])
    return weights


def _neighbours_paired(matrix: Floats, head_size: int) -> Floats:
    """Hugging Face rotates element i of a head with element i + half; llama.cpp rotates neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return matrix.reshape(-1, head_size, matrix.shape[1])[:, order].reshape(matrix.shape)


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(_download("tokenizer.json"))
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    assert len(tokens) == config["vocab_size"]
    controls = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(_download("tokenizer_config.json"))["chat_template"])


def _write_f16(path: Path) -> None:
    config = json.loads(_download("config.json"))
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("SmolLM2 135M Instruct")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    _add_tokenizer(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, values in sorted(_weights().items()):
        name = names.get_name(source, try_suffixes=(".weight",))
        assert name is not None, source
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            values = _neighbours_paired(values, head_size)
        writer.add_tensor(name, values.astype(np.float16) if values.ndim == 2 else values)
    finish(writer)


def write_smollm(folder: Path | str, llama_prefix: Path | str) -> dict[str, Path]:
    """The files by type: "f16", and "q8_0" and "q4_k_m" from the llama-quantize of `llama_prefix`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = {kind: Path(folder) / f"smollm2-{kind}.gguf" for kind in ("f16", "q8_0", "q4_k_m")}
    _write_f16(paths["f16"])
    program = Path(llama_prefix) / "bin" / "llama-quantize"
    for kind in ("q8_0", "q4_k_m"):
        command = [str(program), str(paths["f16"]), str(paths[kind]), kind.upper(), "1"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise RuntimeError(f"llama-quantize failed for {kind}:\n{done.stderr[-2000:]}")
    return paths
