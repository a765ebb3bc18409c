"""`generate` on real builds of llama.cpp."""

import subprocess
import sys

import gguf
import numpy as np
import pytest
from decoders.builds import BUILDS, NEWEST, llama, prefix, with_fault, with_vulkan
from decoders.gguf_models import ARCHITECTURES, finish, write_tiny
from support import causes, error, report, root

PROMPT = [1, 50, 90, 170, 201, 33]
TYPES = [
    "F16",
    "BF16",
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q8_0",
    "Q2_K",
    "Q3_K",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "MXFP4",
]


def tiny(folder, architecture="llama", weights="F32", name="model", **options):
    return write_tiny(folder / f"{name}.gguf", architecture, prefix() / "lib", weights, **options)


def generate(model, target, *flags, tokens=6, prompt=PROMPT, **options):
    ids = ",".join(map(str, prompt))
    return report("generate", model, "--target", target, "--prompt-ids", ids, "--tokens", tokens, *flags, **options)


def changed_library(folder, code, build=NEWEST):
    """A real libllama, behind one with these functions of its own."""
    real, library = prefix(build) / "lib", folder / f"libllama.so.{build}"
    link = ["-Wl,--no-as-needed", real / "libllama.so", real / "libggml-base.so", f"-Wl,-rpath,{real}"]
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", library, "-xc", "-", "-xnone", *link], input=code.encode(), check=True
    )
    return library


def assert_all_replayed(result):
    assert (result["verdict"], result["unchecked"]) == ("pass", []), result["findings"]
    assert result["healthy_operators"] > 30


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_operator_of_a_healthy_build_is_replayed(tmp_path, architecture, build):
    result = generate(tiny(tmp_path, architecture), llama(build=build))
    real_bugs = {("mamba2", 6191): "wrong-operator", ("gpt2", 6441): "crash"}
    if (architecture, build) in real_bugs:
        assert causes(result) == [real_bugs[architecture, build]]
    else:
        assert_all_replayed(result)


@pytest.mark.parametrize("architecture", ["llama", "moe"])
@pytest.mark.parametrize("weights", TYPES)
def test_the_cpu_rounds_activations_to_the_type_that_suits_the_weights(tmp_path, architecture, weights):
    result = generate(tiny(tmp_path, architecture, weights), llama())
    assert_all_replayed(result)
    assert result["target"]["arithmetic"]["operands"] == (weights.lower() if "16" in weights else "i8")


@pytest.mark.parametrize(
    "settings",
    [
        "flash_attn=off",
        "flash_attn=off type_k=q8_0",
        "type_k=q8_0 type_v=q8_0",
        "type_k=q5_1 type_v=q4_0",
        "n_ubatch=16",
    ],
)
def test_other_caches_and_a_prompt_that_goes_to_blas(tmp_path, settings):
    spec = llama(*settings.split())
    assert_all_replayed(generate(tiny(tmp_path, weights="Q8_0"), spec, "--reference", spec, prompt=range(3, 43)))


@pytest.mark.parametrize(
    ("architecture", "weights"), [("llama", "Q4_K"), ("gemma2", "F16"), ("moe", "Q8_0"), ("mamba2", "F32")]
)
def test_vulkan(tmp_path, architecture, weights):
    result = generate(
        tiny(tmp_path, architecture, weights), llama(device="vulkan"), prompt=range(3, 23), env=with_vulkan()
    )
    assert_all_replayed(result)
    assert (result["target"]["device"], result["target"]["placement"]["fallback_share"] < 0.1) == ("Vulkan0", True)


def test_a_device_that_is_given_no_layer_is_no_pass(tmp_path):
    result = generate(tiny(tmp_path), llama("n_gpu_layers=0", device="Vulkan0"), env=with_vulkan())
    assert (result["verdict"], root(result)["evidence"]["missing"]) == ("inconclusive", "device")


def test_the_scan_that_tiles_its_groups_is_found_and_reproduced(tmp_path):
    result = generate(tiny(tmp_path, "mamba2"), llama(build=6191), "--repro", tmp_path / "repro")
    assert (root(result)["evidence"]["op_type"], root(result)["step"]) == ("SSM_SCAN", 0)
    assert result["reproducer"]["script_fails"]
    script = [sys.executable, tmp_path / "repro/reproduce.py"]
    assert [subprocess.run([*script, prefix(build) / "lib"]).returncode for build in BUILDS] == [1, 0, 0]


def test_the_scale_that_misplaces_its_bias_is_found_in_the_old_build_only(tmp_path):
    # No model of that time asks for a bias that shows it.
    code = """void* ggml_scale_bias(void*, void*, float, float);
        void* ggml_scale(void* context, void* x, float scale) { return ggml_scale_bias(context, x, scale, 0.25f); }"""
    model = tiny(tmp_path, "gemma")
    old, new = (generate(model, f"llama,lib={changed_library(tmp_path, code, build)}") for build in (6441, 9222))
    assert (causes(old), root(old)["evidence"]["op_type"], root(old)["wrong_side"]) == (
        ["wrong-operator"],
        "SCALE",
        "both",
    )
    assert_all_replayed(new)


def test_flash_attention_that_sums_in_f16_overflows_in_the_old_build_only(tmp_path):
    def large_values(name, weight):
        if name == "blk.0.attn_v.bias":
            weight[0] = 2000
        if name == "blk.0.attn_output.weight":
            weight[:, [0, 64]] /= 2000
        return weight * 0.05 if name == "blk.0.attn_q.weight" else weight

    model, reference = tiny(tmp_path, "qwen2", edit=large_values), llama("flash_attn=off")
    old, new = (
        generate(model, llama("flash_attn=on", build=build), "--reference", reference, prompt=range(3, 67), tokens=1)
        for build in (6441, 9222)
    )
    assert (root(old)["cause"], root(old)["nodes"]) == ("overflow", ["__fattn__-0"])
    assert_all_replayed(new)


@pytest.mark.parametrize(
    ("weights", "fault", "node", "operation", "step"),
    [
        ("F32", "gain", "Qcur-1", "ROPE", 0),
        ("F16", "offset", "attn_norm-0", "MUL", 3),
        ("Q4_K", "gain", "ffn_out-0", "MUL_MAT", 270),
        ("Q8_0", "one", "ffn_swiglu-1", "SWIGLU", 5),
        ("Q8_0", "nan", "Kcur-0", "ROPE", 2),
    ],
)
def test_a_planted_fault_is_named_with_its_first_step(tmp_path, weights, fault, node, operation, step):
    target = llama() + with_fault(fault, node, operation, len(PROMPT) - 1 + step)
    found = root(generate(tiny(tmp_path, weights=weights), target, "--reference", llama(), tokens=step + 9))
    assert (found["nodes"], found["evidence"]["op_type"], found["step"]) == ([node], operation, step)


def test_a_fault_that_recording_hides_is_found_by_setting_nodes_apart(tmp_path):
    target = llama() + with_fault("fused", "ffn_out-0")
    found = root(generate(tiny(tmp_path), target, "--reference", llama()))
    assert (found["cause"], "ffn_out-0" in found["nodes"]) == ("graph-rewrite", True)


def test_the_costliest_weight_of_a_quantized_twin_is_named(tmp_path):
    def add_outliers(name, weight):
        if name == "blk.1.ffn_down.weight":
            weight[:, ::32] = 1
        if name == "blk.1.ffn_up.weight":
            weight[::32] = 0
        return weight

    model, twin = (tiny(tmp_path, weights=weights, name=weights, edit=add_outliers) for weights in ("F16", "Q4_0"))
    result = generate(model, llama(), "--target-model", twin, tokens=16)
    assert (causes(result), root(result)["evidence"]["keep_wider"][0]) == (["quantization"], "blk.1.ffn_down.weight")


@pytest.mark.parametrize("weights", TYPES)
def test_no_type_is_taken_for_a_wrong_conversion(tmp_path, weights):
    twin = tiny(tmp_path, weights=weights, name="twin", metadata={"llama.context_length": 512})
    assert generate(tiny(tmp_path), llama(), "--target-model", twin, "--max-kl", 50, tokens=1)["verdict"] == "pass"


def unpermuted(name, weight):
    return weight.reshape(-1, 32, 2, 256).swapaxes(1, 2).reshape(weight.shape) if "attn_k.weight" in name else weight


def one_row_lost(name, weight):
    if name == "blk.1.ffn_up.weight":
        weight[7] = 0
    return weight


@pytest.mark.parametrize(
    ("change", "tensor", "evidence"),
    [
        ({"metadata": {"llama.rope.freq_base": 1e6}}, "llama.rope.freq_base", "value"),
        (
            {"metadata": {"llama.attention.layer_norm_rms_epsilon": 1e-3}},
            "llama.attention.layer_norm_rms_epsilon",
            "value",
        ),
        ({"edit": unpermuted}, "blk.0.attn_k.weight", "reordered"),
        (
            {"edit": lambda name, weight: weight * (1.1 if "ffn_down" in name else 1)},
            "blk.0.ffn_down.weight",
            "weights",
        ),
        ({"edit": one_row_lost}, "blk.1.ffn_up.weight", "weights"),
    ],
)
def test_a_quantized_twin_that_was_converted_wrongly(tmp_path, change, tensor, evidence):
    result = generate(tiny(tmp_path), llama(), "--target-model", tiny(tmp_path, "llama", "Q4_K", "twin", **change))
    assert (causes(result), root(result)["tensor"], evidence in root(result)["evidence"]) == (
        ["conversion"],
        tensor,
        True,
    )


@pytest.mark.parametrize("lacking", ["model", "twin"])
def test_a_key_that_one_file_lacks_counts_if_it_changes_the_logits(tmp_path, lacking):
    def twins(architecture, key):
        return [
            tiny(tmp_path, architecture, name=name, metadata={key: None} if name == lacking else {})
            for name in ("model", "twin")
        ]

    model, twin = twins("gemma2", "gemma2.attention.sliding_window")
    result = generate(model, llama(), "--target-model", twin, tokens=20)
    assert (causes(result), root(result)["tensor"]) == (["conversion"], "gemma2.attention.sliding_window")
    model, twin = twins("llama", "llama.attention.key_length")
    assert causes(generate(model, llama(), "--target-model", twin)) == ["consistent"]


def test_a_weight_that_only_the_twin_has(tmp_path):
    model, twin = tiny(tmp_path), tmp_path / "twin.gguf"
    for factor, cause in ((1, "consistent"), (1.1, "conversion")):
        writer = gguf.GGUFWriter(twin, "llama")
        reader = gguf.GGUFReader(model)
        for field in reader.fields.values():
            if not field.name.startswith(("GGUF.", "general.architecture")):
                writer.add_key_value(field.name, field.contents(), *field.types[:2])
        for tensor in reader.tensors:
            writer.add_tensor(tensor.name, tensor.data)
        writer.add_tensor("rope_freqs.weight", np.full(32, factor, "f4"))
        finish(writer)
        assert causes(generate(model, llama(), "--target-model", twin)) == [cause]


def test_nan_in_the_weights_blames_no_runtime(tmp_path):
    model = tiny(tmp_path, edit=lambda name, weight: weight * np.nan if name == "blk.1.ffn_up.weight" else weight)
    assert causes(generate(model, llama())) == ["unmeasured"]


def test_a_narrow_cache_is_told_from_other_rotary_settings(tmp_path):
    narrow = generate(tiny(tmp_path), llama("type_k=q4_0", "type_v=q4_0"), "--max-kl", 0.01, tokens=12)
    assert (causes(narrow), root(narrow)["evidence"]["settings"]) == (["quantization"], ["type_k", "type_v"])
    assert causes(generate(tiny(tmp_path), llama("rope_freq_base=100"), tokens=12)) == ["input-mismatch"]


def test_weights_that_exact_cannot_read_are_no_pass_on_one_device(tmp_path):
    result = generate(tiny(tmp_path, weights="TQ2_0"), llama())
    assert (result["verdict"], "MUL_MAT" in root(result)["evidence"]["op_types"]) == ("inconclusive", True)


def test_the_file_holds_the_tokenizer(tmp_path):
    model = tiny(tmp_path).rename(tmp_path / "sha256-of-ollama")
    generation = report("generate", model, "--target", llama(), "--prompt", "Grüße", "--tokens", 2)["generation"]
    assert generation["texts"]["prompt"].endswith("Grüße")


def test_bad_requests_say_what_to_do(tmp_path, tiny_model):
    model = tiny(tmp_path)
    assert "only llama.cpp runs GGUF" in error("generate", model, "--target", "ort")
    assert "no device CUDA0 here, only CPU" in error("generate", model, "--target", llama(device="CUDA0"))
    assert "no setting mirostat" in error("generate", model, "--target", llama("mirostat=1"))
    assert "n_ctx is too small" in error("generate", model, "--target", llama("n_ctx=8"))
    assert "both be GGUF" in error("generate", model, "--target-model", tiny_model)
    assert "whydiff generate" in error("run", model)
    unknown = tiny(tmp_path, name="unknown", metadata={"general.architecture": "acme"})
    assert "unknown model architecture" in error("generate", unknown, "--target", llama())


@pytest.mark.parametrize(
    "change",
    [
        "long ggml_tensor_overhead() { return 400; }",
        "struct P { int n[40]; }; struct P llama_context_default_params() { return (struct P){512, 2048, 512, 1, 7}; }",
    ],
)
def test_a_build_with_other_structures_is_refused(tmp_path, change):
    library = changed_library(tmp_path, change)
    assert "is not supported" in error("generate", tiny(tmp_path), "--target", f"llama,lib={library}")
