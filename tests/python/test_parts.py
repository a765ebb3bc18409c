"""Large values must not hide ruined small ones, and small values that hold only noise must not fail."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from support import report, root, save_inputs


def half(x):
    return x.astype("f2").astype("f4")


def brain(x):
    return ((x.astype("f4").view("u4") + 0x8000) & 0xFFFF0000).view("f4")


def changed(x, where, values):
    x = x.copy()
    x[where] = values
    return x


def detections(rng, count=300, classes=80, sparse=False):
    scores = 1 / (1 + np.exp(-rng.normal(-9 if sparse else 0, 2.5 if sparse else 1, (count, classes))))
    return np.hstack([rng.uniform(0, 640, (count, 4)), scores])


def softmax(x):
    x = np.exp(x - x.max(-1, keepdims=True))
    return x / x.sum(-1, keepdims=True)


def ruined_pairs(rng):
    normal = rng.standard_normal
    boxes, sparse, few = detections(rng), detections(rng, 2000, sparse=True), detections(rng, 10, 1)
    scores = np.s_[:, 4:]
    jitter = np.hstack([0.3 * normal((300, 4)), np.zeros((300, 80))])
    yield "scores zero", boxes, changed(half(boxes), scores, 0)
    yield "scores one half", boxes, changed(boxes + jitter, scores, 0.5)
    yield "scores shuffled", boxes, changed(boxes + jitter, scores, rng.permutation(boxes[scores]))
    yield "scores halved", boxes, changed(boxes + jitter, scores, boxes[scores] / 2)
    yield "scores noisy", boxes, changed(boxes + jitter, scores, boxes[scores] + 0.2 * normal((300, 80)))
    yield "scores a tenth low", boxes, changed(boxes + jitter, scores, 0.9 * boxes[scores])
    yield "sparse scores noisy", sparse, sparse + 0.1 * normal(sparse.shape)
    signed = changed(boxes, scores, normal((300, 80)))
    yield "offsets noisy", signed, half(changed(signed, scores, signed[scores] + 0.2 * normal((300, 80))))
    yield "scores on the boxes' grid", boxes, np.round(boxes / 2.5) * 2.5
    yield "sparse scores on the grid", sparse.T[None], np.round(sparse.T[None] / 2.5) * 2.5
    yield "ten detections", few, changed(few + jitter[:10, :5], scores, 0)
    yield "one detection", few[0], changed(half(few[0]), 4, 0)
    yield "flat detections", boxes[:, :5].ravel(), changed(boxes[:, :5], scores, 0).ravel()

    image = rng.uniform(0, 1, (1, 3, 512, 512))
    yield "hole", image, changed(half(image), np.s_[..., 100:112, 60:72], 0)
    yield "hole in one plane", 255 * image, changed(255 * image, np.s_[:, 1, 9:17, 300:308], 128)
    pixels = image.transpose(0, 2, 3, 1)
    yield "hole, channels last", pixels, changed(pixels, np.s_[:, 100:112, 60:72], 0)
    yield "last column", image, changed(image, np.s_[:, 0, :, -1], image[:, 0, :, -2])
    sound = normal(1 << 20)
    yield "gap in a sound", sound, changed(sound + 1e-3 * normal(1 << 20), np.s_[700_000:700_200], 0)

    logits, others = normal((2, 8, 1000))
    yield "offset", 10 + 0.1 * logits, 10 + 0.1 * others
    yield "offset in f16", 1000 + 0.2 * logits, half(1000 + 0.2 * logits)
    offsets = rng.uniform(-80, -20, (8, 1))
    yield "an offset for each row", offsets + 0.3 * logits, offsets + 0.3 * others
    either_sign = 200 * (-1.0) ** np.arange(8)[:, None]
    yield "offsets of either sign", either_sign + 0.1 * logits, either_sign + 0.1 * others
    yield "offset, one row", 50 + logits, 50 + changed(logits, 5, others[5])
    for mask in (-1e4, -1e9, np.finfo("f4").min, 1e30):
        for name, hidden in (("one", np.arange(8000).reshape(8, -1) == 7), ("most", rng.random((8, 1000)) < 0.95)):
            yield f"{name} masked with {mask:g}", np.where(hidden, mask, logits), np.where(hidden, mask, others)
    hidden = rng.random((8, 1000)) < 0.5
    yield "rounded mask", np.where(hidden, -1e9, logits), brain(np.where(hidden, -1e9, others))
    yield "mask and offset", np.where(hidden, -1e9, 10 + 0.1 * logits), np.where(hidden, -1e9, 10 + 0.1 * others)

    batch = normal((64, 40, 32))
    yield "one sample 20% high", batch, changed(half(batch), 9, 1.2 * batch[9])
    yield "one token", batch, changed(half(batch), (9, 3), normal(32))
    quiet = changed(batch, 9, 1e-3 * batch[9])
    yield "a quiet sample", quiet, changed(quiet, 9, 1e-3 * normal((40, 32)))
    loud = changed(1000 * batch, np.s_[..., 5], batch[..., 5])
    yield "a small channel", loud, changed(half(loud), np.s_[..., 5], normal((64, 40)))
    weather = np.stack([101325 + 50 * normal(100), 290 + normal(100), 0.01 + 1e-3 * normal(100)], 1)
    yield "humidity", weather, changed(weather * (1 + 1e-7 * normal((100, 3))), np.s_[50:, 2], 0)
    yield "humidity in bf16", weather, brain(changed(weather, np.s_[:, 2], 0))
    ozone = weather * [1, 1, 1e-6]
    yield "ozone", ozone, changed(ozone, np.s_[:, 2], 0)
    labelled = np.hstack([rng.uniform(-50, 700, (100, 4)).clip(0, 640), rng.integers(0, 9, (100, 1))])
    yield "classes off by one", labelled, labelled + np.arange(5) // 4


def healthy_pairs(rng):
    normal = rng.standard_normal
    for scale in (1e-3, 1, 300):
        for noise, store in ((1e-6, np.float32), (1e-3, half), (0, half), (6e-3, brain), (0.03, np.float32)):
            name = f"at {scale:g} with noise {noise:g}"
            maps = normal((2, 16, 14, 14))
            bias = changed(normal((16, 1, 1)), np.s_[:4], [[[-3]], [[-3.5]], [[-4]], [[-50]]])
            errors = noise * normal(maps.shape)
            yield f"dying channels {name}", *(scale * np.maximum(x + bias, 0) for x in (maps, maps + errors))
            dead = changed(maps, np.s_[:, 3], 0)
            yield f"dead channel {name}", scale * dead, store(scale * (dead + errors))
            yield f"dead on both sides {name}", scale * (dead + noise * normal(maps.shape)), scale * (dead + errors)
            tokens = normal((4, 32, 64))
            for factor in (0, 1e-9, 1e-6, 1e-3):
                padded = changed(tokens, np.s_[1:, 20:], factor * tokens[1:, 20:])
                got = store(scale * (padded + noise * normal(tokens.shape)))
                yield f"rows of {factor:g} {name}", scale * padded, got
            flat = np.ones((4, 100))
            yield f"constant {name}", scale * flat, store(scale * (flat + noise * normal(flat.shape)))
    boxes, sparse = detections(rng), detections(rng, 2000, sparse=True)
    yield "detections in bf16", boxes, brain(boxes)
    yield "sparse detections in f16", sparse, half(sparse * (1 + 3e-3 * normal(sparse.shape)))
    logits = 4 * normal((16, 1000))
    yield "probabilities in bf16", softmax(logits), brain(softmax(brain(logits)))
    yield "probabilities in 8 bits", softmax(2 * logits), np.round(softmax(2 * logits) * 255) / 255
    yield "saturated sigmoid", 1 / (1 + np.exp(-12 - logits / 8)), np.ones((16, 1000))
    hidden = rng.random(logits.shape) < 0.5
    yield "masked", np.where(hidden, -1e9, logits), brain(np.where(hidden, -1e9, logits + 0.01 * normal(logits.shape)))
    yield "logits with an offset", logits - 100, half(logits - 100 + 0.05 * normal(logits.shape))
    field = normal((256, 256))
    for name, step in (("threshold", lambda x: x > 1), ("rounding", lambda x: np.round(30 * x * x) / 30)):
        yield f"tipped {name}", 1.0 * step(field), 1.0 * step(field + 3e-4 * normal(field.shape))
    depth = 5 + np.linspace(0, 20, 128)[:, None] + 0.01 * np.sin(np.arange(128) / 9)
    yield "smooth depth map", depth, brain(depth * (1 + 2e-3 * normal(depth.shape)))
    yield "alike samples", np.tile(logits[0], (16, 1)) + 1e-3 * logits, logits[0] + 0.05 * normal(logits.shape)


def compare_each(folder, pairs):
    """Each pair's row of the report, by name."""
    names, *sides = zip(*pairs, strict=True)
    for file, side in zip(("a.npz", "b.npz"), sides, strict=True):
        np.savez(folder / file, **{f"t{i}": x.astype("f4") for i, x in enumerate(side)})
    rows = {row["name"]: row for row in report("compare", folder / "a.npz", folder / "b.npz")["tensors"]}
    return {name: rows[f"t{i}"] for i, name in enumerate(names)}


def compare(folder, reference, target, *options):
    np.save(folder / "a.npy", reference)
    np.save(folder / "b.npy", target)
    return report("compare", folder / "a.npy", folder / "b.npy", *options)


@pytest.mark.parametrize("seed", range(3))
def test_a_ruined_part_fails_although_the_whole_tensor_would_pass(tmp_path, seed):
    rows = compare_each(tmp_path, ruined_pairs(np.random.default_rng(seed)))
    assert [name for name, row in rows.items() if row["metrics"]["relative_l2"] > 0.05] == []
    assert [name for name, row in rows.items() if row["meets_requirement"]] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_part_that_holds_only_noise_passes(tmp_path, seed):
    rows = compare_each(tmp_path, healthy_pairs(np.random.default_rng(seed)))
    # The coarsest noise takes some whole tensors past the limit, which says nothing about parts.
    rows = {name: row for name, row in rows.items() if row["metrics"]["relative_l2"] <= 0.05}
    assert len(rows) > 120
    assert {name: row["metrics"]["parts"][0] for name, row in rows.items() if not row["meets_requirement"]} == {}


def test_the_finding_names_the_part_and_the_options_apply_to_it(tmp_path, rng):
    boxes = detections(rng).astype("f4")
    dimmed = changed(boxes, np.s_[:, 4:], 0.7 * boxes[:, 4:])
    (part,) = root(compare(tmp_path, boxes, dimmed))["evidence"]["parts"]
    assert (part["begin"], part["end"], part["relative_l2"]) == ([0, 4], [300, 84], pytest.approx(0.3))
    assert compare(tmp_path, boxes, dimmed, "--max-relative-l2", 0.31)["verdict"] == "pass"
    assert compare(tmp_path, boxes, dimmed, "--atol", 0.3)["verdict"] == "pass"
    assert compare(tmp_path, boxes, dimmed, "--atol", 0.1)["verdict"] == "fail"


def test_parts_do_not_depend_on_the_threads(tmp_path, rng):
    image = rng.uniform(0, 1, (3, 1100, 1000)).astype("f4")
    holed = changed(image, np.s_[2, 900:910, 500:510], 0)
    one, four = (compare(tmp_path, image, holed, "--threads", count)["tensors"] for count in (1, 4))
    assert (one == four, one[0]["meets_requirement"]) == (True, False)


def test_an_image_one_level_off_passes_and_labels_do_not(tmp_path, rng):
    image = rng.integers(1, 255, (64, 64, 3)).astype("u1")
    for share in (0.001, 0.5, 1):
        assert compare(tmp_path, image, image + (rng.random(image.shape) < share))["verdict"] == "pass"
    assert compare(tmp_path, image, changed(image, (3, 3, 0), image[3, 3, 0] ^ 64))["verdict"] == "fail"
    assert compare(tmp_path, np.uint8([153, 255, 0, 26]), np.uint8([153, 255, 0, 25]))["verdict"] == "fail"
    regions = np.kron(changed(image[:8, :8, 0] % 90, np.s_[:6], 0), np.ones((8, 8), "u1"))
    assert compare(tmp_path, regions, regions + (regions > 0))["verdict"] == "fail"
    for labels in (image % 21, image % 150, image.astype("i8"), 100 * image.astype("u2")):
        assert compare(tmp_path, labels, labels + 1)["verdict"] == "fail"


def detector(path, rng, gain):
    graph = GraphBuilder()
    x = graph.input("x", [100, 32])
    places = graph.node("Sigmoid", graph.node("MatMul", x, graph.weight(rng.normal(0, 0.2, (32, 4)))))
    raw = graph.node("MatMul", x, graph.weight(rng.normal(0, gain, (32, 80))))
    spread = graph.node("Sqrt", graph.node("ReduceMean", graph.node("Mul", raw, raw, out="square")))
    scores = graph.node("Sigmoid", graph.node("Div", raw, spread))
    return graph.save(path, graph.node("Concat", graph.node("Mul", places, graph.weight(640)), scores, axis=1))


def test_an_overflow_that_ruins_only_the_scores_is_found(tmp_path, rng):
    inputs = ["--input", save_inputs(tmp_path / "x.npz", x=rng.standard_normal((100, 32)))]
    result = report("run", detector(tmp_path / "loud.onnx", rng, 30), "--target", "emulate:f16", *inputs)
    assert (root(result)["cause"], root(result)["nodes"], root(result)["confirmed"]) == (
        "overflow",
        ["square_Mul"],
        True,
    )
    assert result["tensors"][-1]["metrics"]["parts"][0]["begin"] == [0, 4]
    assert (
        report("run", detector(tmp_path / "ok.onnx", rng, 1), "--target", "emulate:f16", *inputs)["verdict"] == "pass"
    )
