"""`generate` on ONNX decoders."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import whydiff
from decoders.onnx_models import FORMS, four_bit, tiny_llama, write_decoder, write_tokenizer
from support import ROOT, call, causes, error, report, root
from test_html import in_browser

PROMPT = [5, 90, 17, 201, 33]
IDS = ("--prompt-ids", ",".join(map(str, PROMPT)))
PRODUCT = "model.layers.1.mlp.down_proj_MatMul"


def decoder(folder, form="optimum", name="model", edit=None, **config):
    config, weights = tiny_llama(**config)
    if edit:
        edit(weights)
    return write_decoder(folder / f"{name}.onnx", config, weights, form)


def runner(**options):
    settings = "".join(f",config.{key}={value}" for key, value in options.items())
    return f"python:{ROOT}/benchmarks/decoders/faulty_runner.py{settings}"


def length_at(step):
    return len(PROMPT) + step


def logits_after(model, tokens):
    """Of each token, from the form without a cache."""
    ids = np.array([tokens])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(len(tokens))[None]}
    logits = onnxruntime.InferenceSession(model).run(["logits"], feed)[0][0].astype("f8")
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


@pytest.mark.parametrize(
    ("form", "target"),
    [*((form, "ort") for form in FORMS), *((form, "openvino,precision=f32") for form in ("optimum", "genai"))],
)
def test_a_healthy_runtime_writes_the_greedy_text(tmp_path, form, target):
    result = report("generate", decoder(tmp_path, form), "--target", target, *IDS, "--tokens", 12)
    generation = result["generation"]
    assert (causes(result), result["unchecked"], generation["top1_agreement"]) == (["consistent"], [], 1)
    logits = logits_after(decoder(tmp_path, "plain", "plain"), PROMPT + generation["tokens"][:-1])
    assert generation["tokens"] == logits[len(PROMPT) - 1 :].argmax(-1).tolist()
    assert "first_different_token" not in generation and {0, 11} <= set(generation["replayed_steps"])


def test_the_divergence_is_that_of_the_reference_against_the_target(tmp_path):
    model = decoder(tmp_path, "plain")
    twin = four_bit(model, tmp_path / "q4.onnx")
    generation = report("generate", model, "--target-model", twin, *IDS, "--tokens", 10, "--max-kl", 100)["generation"]
    p, q = (logits_after(path, PROMPT + generation["tokens"][:-1])[len(PROMPT) - 1 :] for path in (model, twin))
    kl = (np.exp(p) * (p - q)).sum(-1)
    assert [step["kl"] for step in generation["steps"]] == pytest.approx(kl, rel=1e-3)
    assert (generation["kl"]["mean"], generation["kl"]["max"]) == pytest.approx((kl.mean(), kl.max()), rel=1e-3)
    assert generation["top1_agreement"] == (p.argmax(-1) == q.argmax(-1)).mean()


def test_texts_that_part_by_rounding_are_a_near_tie(tmp_path):
    tokenizer = write_tokenizer(tmp_path)
    tokenizer.write_text(tokenizer.read_text(), "utf-8-sig", newline="\r\n")
    result = report("generate", decoder(tmp_path), "--target", "emulate:bf16", "--prompt", "Grüße", "--tokens", 80)
    generation, step = result["generation"], root(result)["step"]
    assert (result["verdict"], causes(result), generation["first_different_token"]) == ("pass", ["near-tie"], step)
    assert (generation["prompt"], generation["texts"]["prompt"]) == (list("Grüße".encode()), "Grüße")
    assert generation["target_tokens"][:step] == generation["tokens"][:step]
    assert generation["target_tokens"][step] == generation["steps"][step]["target_token"] != generation["tokens"][step]


@pytest.mark.parametrize(
    ("form", "node", "fault", "step", "last"),
    [
        ("optimum", PRODUCT, "gain", 0, 999),
        ("optimum", PRODUCT, "gain", 260, 999),
        ("optimum", PRODUCT, "one", 7, 7),
        ("genai", "model.layers.0.self_attn_GroupQueryAttention", "nan", 9, 999),
        ("merged", f"with_past/{PRODUCT}", "offset", 4, 999),
    ],
)
def test_a_wrong_kernel_is_named_with_its_first_step(tmp_path, form, node, fault, step, last):
    target = runner(node=node, fault=fault, start=length_at(step), until=length_at(last))
    result = report("generate", decoder(tmp_path, form), "--target", target, *IDS, "--tokens", step + 12)
    cause = "non-finite" if fault == "nan" else "wrong-operator"
    assert (root(result)["cause"], root(result)["nodes"], root(result)["step"]) == (cause, [node], step)


def test_a_fault_of_the_reference_is_told_as_its_own(tmp_path):
    reference = runner(node=PRODUCT, fault="gain", start=length_at(3))
    found = root(report("generate", decoder(tmp_path), "--reference", reference, *IDS, "--tokens", 8))
    assert (found["nodes"], found["step"], found["wrong_side"]) == ([PRODUCT], 3, "reference")


def test_an_overflow_shows_at_the_token_that_causes_it(tmp_path):
    tokens = report("generate", decoder(tmp_path), *IDS, "--tokens", 8)["generation"]["tokens"]

    def enlarge(weights):
        weights["model.embed_tokens.weight"][tokens[5], 0] = 400

    result = report("generate", decoder(tmp_path, edit=enlarge), "--target", "emulate:f16", *IDS, "--tokens", 10)
    assert (root(result)["cause"], root(result)["step"]) == ("overflow", 6)


def test_a_clamped_mask_is_not_listed_among_the_overflows(tmp_path):
    def enlarge(weights):
        weights["model.embed_tokens.weight"][PROMPT[1], 0] = 400

    result = report("generate", decoder(tmp_path, edit=enlarge), "--target", "emulate:f16", *IDS, "--tokens", 1)
    evidence = root(result)["evidence"]
    names = evidence["overflowing_nodes"] + evidence["also_too_large"]
    assert [name for name in names if "mask" in name] == []


def test_a_near_tie_before_a_fault_is_kept_apart_from_it(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/guides/text.py"], cwd=tmp_path, check=True)
    arguments = "--target", "emulate:f16", "--prompt-ids", "0,1,2,3,4", "--tokens", 17
    headline, remark, *_ = call("generate", tmp_path / "decoder.onnx", *arguments).stdout.splitlines()
    assert headline == "FAIL  emulate:f16 goes wrong at step 16"
    assert "differ at step 10, but that is a near tie, and not this fault" in remark


@pytest.mark.parametrize("fault", ["positions", "stale", "int4_cache"])
def test_a_runtime_that_mishandles_the_cache(tmp_path, fault):
    target = runner(fault=fault, start=length_at(6))
    found = root(report("generate", decoder(tmp_path), "--target", target, *IDS, "--tokens", 16))
    assert (found["cause"], found["step"], found["wrong_side"]) == ("cache-error", 6, "target")


def test_an_export_that_forgets_its_positions_fails_though_both_sides_agree(tmp_path):
    model = onnx.load(decoder(tmp_path))
    for node in model.graph.node:
        node.input[:] = ["from_zero" if name == "position_ids" else name for name in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("ReduceMin", ["position_ids"], ["first"]))
    model.graph.node.insert(1, onnx.helper.make_node("Sub", ["position_ids", "first"], ["from_zero"]))
    onnx.save(model, tmp_path / "wrong.onnx")
    result = report("generate", tmp_path / "wrong.onnx", *IDS, "--tokens", 8)
    assert (causes(result), root(result)["step"], root(result)["wrong_side"]) == (["cache-error"], 1, "both")
    assert result["generation"]["top1_agreement"] == 1


def test_the_costliest_layer_of_a_quantized_twin_is_named(tmp_path):
    def add_outliers(weights):
        weights["model.layers.1.mlp.down_proj.weight"][:, ::16] = 3
        weights["model.layers.1.mlp.up_proj.weight"][::16] = 0

    model = decoder(tmp_path, edit=add_outliers)
    result = report("generate", model, "--target-model", four_bit(model, tmp_path / "q4.onnx"), *IDS, "--tokens", 16)
    assert (causes(result), root(result)["nodes"]) == (["quantization"], [PRODUCT])
    assert root(result)["step"] == next(step["step"] for step in result["generation"]["steps"] if step["kl"] > 0.1)


def test_a_twin_from_another_exporter_is_compared_by_its_caches(tmp_path):
    twin = four_bit(decoder(tmp_path, "genai", "genai"), tmp_path / "q4.onnx")
    arguments = ("generate", decoder(tmp_path), *IDS, "--tokens", 16, "--target-model")
    assert causes(report(*arguments, tmp_path / "genai.onnx")) == ["consistent"]
    assert causes(report(*arguments, twin, "--max-kl", 0.01)) == ["quantization"]
    wrong = report(*arguments, decoder(tmp_path, "genai", "wrong", rope_theta=9000.0))
    assert (causes(wrong), wrong["generation"]["kl"]["max"] < 0.1) == (["conversion"], True)


def unpermuted(weights):
    keys = weights["model.layers.0.self_attn.k_proj.weight"]
    keys[:] = keys.reshape(2, 2, 8, -1).swapaxes(1, 2).reshape(keys.shape)


@pytest.mark.parametrize("change", [{"rope_theta": 500.0}, {"rms_norm_eps": 0.05}, {"edit": unpermuted}], ids=min)
@pytest.mark.parametrize("form", ["optimum", "genai"])
def test_a_twin_that_was_converted_wrongly(tmp_path, form, change):
    twin = decoder(tmp_path, form, "twin", **change)
    result = report("generate", decoder(tmp_path, form), "--target-model", twin, *IDS, "--tokens", 6)
    assert (root(result)["cause"], root(result)["step"]) == ("conversion", 0)


@pytest.mark.parametrize("change", [{"rms_norm_eps": 0.05}, {"edit": unpermuted}], ids=min)
def test_quantization_does_not_excuse_a_wrong_conversion(tmp_path, change):
    twin = four_bit(decoder(tmp_path, name="twin", **change), tmp_path / "q4.onnx")
    assert (
        root(report("generate", decoder(tmp_path), "--target-model", twin, *IDS, "--tokens", 6))["cause"]
        == "conversion"
    )


def test_a_reproducer_is_cut_from_the_step(tmp_path):
    target = runner(node=PRODUCT, fault="gain", start=length_at(3))
    result = report("generate", decoder(tmp_path), "--target", target, *IDS, "--tokens", 6, "--repro", tmp_path / "r")
    assert (result["reproducer"]["nodes"], result["reproducer"]["script_fails"]) == ([PRODUCT], True)


@pytest.mark.parametrize(("fault", "cause"), [("crash", "crash"), ("hang", "hang")])
def test_a_runtime_that_dies_is_a_finding(tmp_path, faulty, fault, cause):
    spec, env = faulty(fault)
    result = report("generate", decoder(tmp_path), "--target", spec, *IDS, "--timeout", 1, env=env)
    assert (causes(result), root(result)["step"], root(result)["wrong_side"]) == ([cause], 0, "target")


def test_bad_requests_say_what_to_do(tmp_path, tiny_model):
    model = decoder(tmp_path, "genai", max_position_embeddings=8)
    assert "It expects the inputs input_ids" in error("generate", tiny_model)
    assert "no tokenizer.json beside" in error("generate", model, "--prompt", "hello")
    assert "knows only 0 to 255" in error("generate", model, "--prompt-ids", "1,256")
    assert '"x" is none' in error("generate", model, "--prompt-ids", "1,x")
    assert "has no tokens" in error("generate", model, "--prompt-ids", "")
    assert "lower --tokens" in error("generate", model, *IDS, "--tokens", 10)
    assert "only GGUF" in error("generate", model, "--target", "llama")


def test_a_prompt_works_with_the_newest_tokenizers(tmp_path):
    write_tokenizer(tmp_path)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "build/runtimes/newest-tokenizers")}
    assert (ROOT / "build/runtimes/newest-tokenizers/tokenizers").is_dir()
    generation = report("generate", decoder(tmp_path), "--prompt", "Grüße", "--tokens", 2, env=env)["generation"]
    assert (generation["prompt"], generation["texts"]["prompt"]) == (list("Grüße".encode()), "Grüße")


def test_genai_states_the_size_of_a_head_beside_the_model(tmp_path):
    model = onnx.load(decoder(tmp_path, "genai"))
    for past in model.graph.input[2:]:
        past.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(model, tmp_path / "open.onnx")
    assert "genai_config.json" in error("generate", tmp_path / "open.onnx")
    (tmp_path / "genai_config.json").write_text(json.dumps({"model": {"decoder": {"head_size": 16}}}), "utf-16")
    assert causes(report("generate", tmp_path / "open.onnx", "--tokens", 3)) == ["consistent"]


def test_the_page_plots_tokens_and_layers(tmp_path):
    write_tokenizer(tmp_path)
    page, target = tmp_path / "page.html", runner(node="model.layers.0.mlp.down_proj_MatMul", fault="gain", start=12)
    done = call(
        "generate", decoder(tmp_path), "--target", target, "--prompt", "<b>\x1b[2J", "--tokens", 9, "--html", page
    )
    assert "\x1b" not in done.stdout and '"<b>\\x1b[2J"' in done.stdout
    (kl, over_tokens, over_layers, *_), bold = in_browser(page, "return [charts(), texts('b')]")
    assert sum(map(len, kl.values())) == 9 and not bold
    assert [error > 1e-3 for _, error in over_tokens["layer 1"]] == [False] * 5 + [True] * 4
    assert [error > 1e-3 for _, error in over_layers["step 5"]] == [False, True]


def test_python(tmp_path):
    target = runner(node=PRODUCT, fault="gain", start=length_at(2))
    result = pickle.loads(
        pickle.dumps(whydiff.generate(decoder(tmp_path), prompt_ids=np.array(PROMPT), target=target, tokens=4))
    )
    assert (result.verdict, result.findings[0].step, len(result.generation["tokens"])) == ("fail", 2, 4)
    with pytest.raises(whydiff.Error, match="not both"):
        whydiff.generate(tmp_path / "model.onnx", "text", prompt_ids=[1])
