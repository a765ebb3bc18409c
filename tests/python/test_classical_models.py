"""ai.onnx.ml: exact against scikit-learn and onnx.reference, and verdicts on exported models."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy.special import ndtri
from skl2onnx import to_onnx
from sklearn import ensemble, impute, linear_model, neighbors, neural_network, pipeline, preprocessing, svm
from support import call, dump, error, report, root, save_inputs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4)).astype("f4")
UNSEEN = RNG.normal(size=(40, 4)).astype("f4")
AMOUNTS = X @ [1, -2, 0.5, 0] + RNG.normal(size=90) / 2
TWO, THREE = np.where(AMOUNTS > 0, 7, 3), np.digitize(AMOUNTS, [-1, 1])
WORDS = np.array(["low", "middle", "high"])[THREE]
SMALL = {"n_estimators": 9, "max_depth": 3, "random_state": 0}


def exported(folder, model, targets, x=X, unseen=UNSEEN, options=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        onnx.save(to_onnx(model.fit(x, targets), x[:1], target_opset=18, options=options), folder / "m.onnx")
    return folder / "m.onnx", "--input", save_inputs(folder / "x.npz", X=unseen)


def outputs_on_exact(folder, model, *flags):
    tensors = dump(model, folder / "exact", "exact", *flags)
    return [tensors.get(output.name) for output in onnx.load(model).graph.output]


def assert_passes(result):
    assert result["verdict"] == "pass", root(result)
    assert not result["unchecked"] and not result["weakly_checked"]


CLASSIFIERS = {
    "forest": (ensemble.RandomForestClassifier(**SMALL), THREE),
    "forest with words": (ensemble.ExtraTreesClassifier(**SMALL), WORDS),
    "boosting": (ensemble.GradientBoostingClassifier(**SMALL), THREE),
    "binary boosting": (ensemble.GradientBoostingClassifier(**SMALL), TWO),
    "logistic": (pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), WORDS),
    "binary logistic": (linear_model.LogisticRegression(), TWO),
    "binary boosting with words": (ensemble.GradientBoostingClassifier(**SMALL), np.where(TWO == 7, "yes", "no")),
    "svm with words": (svm.SVC(probability=True, random_state=0), WORDS),
    "svm": (svm.SVC(probability=True, random_state=0), THREE),
    "binary svm": (svm.SVC(kernel="poly", probability=True, random_state=0), TWO),
    "network": (neural_network.MLPClassifier([8], max_iter=20, random_state=0), WORDS),
    "neighbours": (neighbors.KNeighborsClassifier(3), WORDS),
}


@pytest.mark.parametrize(("model", "targets"), CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_a_default_export_of_a_classifier(tmp_path, model, targets):
    arguments = exported(tmp_path, model, targets)
    labels, probabilities = outputs_on_exact(tmp_path, *arguments)
    np.testing.assert_allclose(probabilities, model.predict_proba(UNSEEN), atol=1e-5)
    assert_passes(report("run", *arguments))
    assert np.array_equal(model.classes_[labels] if targets.dtype.kind == "U" else labels, model.predict(UNSEEN))


RUNNER = """
import onnx, onnxruntime

def load(path, options):
    model = onnx.load(options.get("own", path))
    for attribute in model.graph.node[0].attribute:
        if attribute.name == "classlabels_strings" and "swap" in options:
            attribute.strings.reverse()
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs)))
"""


def test_labels_that_are_strings_decide_the_verdict(tmp_path):
    arguments = exported(tmp_path, linear_model.LogisticRegression(), WORDS, options={"zipmap": False})
    (tmp_path / "runner.py").write_text(RUNNER)
    target = f"python:{tmp_path / 'runner.py'}"
    assert_passes(report("run", *arguments, "--target", target))
    finding = root(report("run", *arguments, "--target", f"{target},config.swap=1"))
    assert (finding["cause"], finding["nodes"]) == ("wrong-operator", ["LinearClassifier"])
    finding = root(report("run", *arguments, "--target", f"{target},config.own={arguments[0]}"))
    assert (finding["cause"], finding["tensor"]) == ("unmeasured", "label")


def test_a_dump_without_the_labels_is_no_pass(tmp_path):
    model, *flags = exported(tmp_path, linear_model.LogisticRegression(), WORDS, options={"zipmap": False})
    tensors = dump(model, tmp_path / "ort", "ort", *flags)
    scores = save_inputs(tmp_path / "scores.npz", **{name: tensors[name] for name in tensors if name != "label"})
    arguments = "compare", scores, scores, "--model", model
    assert (root(report(*arguments))["cause"], root(report(*arguments))["tensor"]) == ("unmeasured", "label")
    assert report(*arguments, "--output-nodes", "probabilities")["verdict"] == "pass"


REGRESSORS = {
    "forest": (ensemble.RandomForestRegressor(**SMALL), np.c_[AMOUNTS, -(AMOUNTS**2)]),
    "boosting": (ensemble.GradientBoostingRegressor(**SMALL), AMOUNTS + 100),
    "linear": (linear_model.Ridge(), np.c_[AMOUNTS, 3 - AMOUNTS]),
    "svm": (svm.SVR(C=1000), AMOUNTS),
    "sigmoid svm": (svm.SVR(kernel="sigmoid", coef0=0.3), AMOUNTS),
    "linear svm": (svm.NuSVR(kernel="linear"), AMOUNTS),
}


@pytest.mark.parametrize(("model", "targets"), REGRESSORS.values(), ids=REGRESSORS)
def test_a_regressor(tmp_path, model, targets):
    arguments = exported(tmp_path, model, targets)
    (values,) = outputs_on_exact(tmp_path, *arguments)
    np.testing.assert_allclose(values.ravel(), model.predict(UNSEEN).ravel(), atol=1e-3)
    assert_passes(report("run", *arguments))


def test_the_margins_of_an_svm(tmp_path):
    model = svm.SVC()
    arguments = exported(tmp_path, model, TWO)
    labels, margins = outputs_on_exact(tmp_path, *arguments)
    np.testing.assert_allclose(margins[:, 0], model.decision_function(UNSEEN), atol=1e-5)
    assert np.array_equal(labels, model.predict(UNSEEN))
    assert_passes(report("run", *arguments))


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (preprocessing.RobustScaler(), X),
        (preprocessing.Normalizer("l1"), X),
        (preprocessing.Normalizer("l2"), X * (X[:, :1] > 0)),
        (preprocessing.Normalizer("max"), np.abs(X)),
        (preprocessing.Binarizer(threshold=1), X.round()),
        (impute.SimpleImputer(), np.where(X > 1, np.nan, X)),
        (preprocessing.OneHotEncoder(sparse_output=False), X.astype("i8")),
        (preprocessing.OrdinalEncoder(), X.astype("i8")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_transformer(tmp_path, model, x):
    arguments = exported(tmp_path, model, None, x, x)
    np.testing.assert_allclose(outputs_on_exact(tmp_path, *arguments)[0], model.transform(x), atol=1e-6)
    assert_passes(report("run", *arguments))


def test_a_binary_forest_has_probabilities_that_add_up(tmp_path):
    model = ensemble.RandomForestClassifier(**SMALL)
    arguments = exported(tmp_path, model, TWO)
    np.testing.assert_allclose(outputs_on_exact(tmp_path, *arguments)[1], model.predict_proba(UNSEEN), atol=1e-6)
    # ONNX Runtime 1.26 gives -p for 1 - p.
    finding = root(report("run", *arguments))
    assert (finding["cause"], finding["nodes"]) == ("wrong-operator", ["TreeEnsembleClassifier"])


@pytest.mark.parametrize("kind", ["network", "logistic"])
def test_a_fix_keeps_the_labels(tmp_path, kind):
    model, *flags = exported(tmp_path, *CLASSIFIERS[kind])
    assert call("fix", model, *flags, "-o", tmp_path / "fixed.onnx").returncode == 0
    fixed = onnx.load(tmp_path / "fixed.onnx")
    onnx.checker.check_model(fixed)
    assert [output.name for output in fixed.graph.output] == ["output_label", "output_probability"]
    labels = onnxruntime.InferenceSession(tmp_path / "fixed.onnx").run(["output_label"], {"X": UNSEEN})[0]
    assert np.array_equal(labels, CLASSIFIERS[kind][0].predict(UNSEEN))


def one_node(folder, op_type, x, version=3, **attributes):
    node = helper.make_node(op_type, ["x"], ["y"], "node", domain="ai.onnx.ml", **attributes)
    inputs = [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)]
    graph = helper.make_graph([node], "model", inputs, [onnx.ValueInfoProto(name="y")])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "m.onnx")
    return folder / "m.onnx", "--input", save_inputs(folder / "x.npz", x=x)


def stumps(mode="BRANCH_LEQ", **changes):
    """Two trees that each compare a feature with 0.1, and send only the first one's NaN to the true side."""
    return {
        "n_targets": 2,
        "nodes_treeids": [0, 0, 0, 1, 1, 1],
        "nodes_nodeids": [0, 1, 2] * 2,
        "nodes_modes": [mode, "LEAF", "LEAF"] * 2,
        "nodes_featureids": [0, 0, 0, 1, 0, 0],
        "nodes_values": [0.1, 0.0, 0.0] * 2,
        "nodes_truenodeids": [1, 0, 0] * 2,
        "nodes_falsenodeids": [2, 0, 0] * 2,
        "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0],
        "target_treeids": [0, 0, 1, 1] * 2,
        "target_nodeids": [1, 2] * 4,
        "target_ids": [0] * 4 + [1] * 4,
        "target_weights": [0.125, 0.25, 0.0625, 0.5, 0.4, 0.3, 0.2, 0.15],
        **changes,
    }


EDGES = np.array([[a, b] for a in (0, 0.1, 1, np.nan) for b in (0, 0.1, 1, np.nan)], "f4")


@pytest.mark.parametrize(
    "attributes",
    [stumps(f"BRANCH_{mode}") for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
    + [stumps(aggregate_function=name, base_values=[1.0, 2.0]) for name in ("AVERAGE", "MIN", "MAX")],
)
def test_trees_agree_with_the_standards_evaluator(tmp_path, attributes):
    model, *flags = one_node(tmp_path, "TreeEnsembleRegressor", EDGES, **attributes)
    (expected,) = ReferenceEvaluator(str(model)).run(None, {"x": EDGES})
    np.testing.assert_allclose(outputs_on_exact(tmp_path, model, *flags)[0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("LOGISTIC", lambda x: 1 / (1 + np.exp(-x))),
        ("SOFTMAX", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        ("SOFTMAX_ZERO", lambda x: np.exp(x) * (x != 0) / (np.exp(x) * (x != 0)).sum(1, keepdims=True)),
        ("PROBIT", ndtri),
    ],
)
def test_each_transform(tmp_path, name, transform):
    x = np.linspace(0.01, 0.99, 60, dtype="f4").reshape(20, 3)
    x[::4, 1] *= name == "PROBIT"
    arguments = one_node(
        tmp_path, "LinearRegressor", x, coefficients=np.eye(3).ravel().tolist(), targets=3, post_transform=name
    )
    np.testing.assert_allclose(outputs_on_exact(tmp_path, *arguments)[0], transform(x.astype("f8")), atol=1e-7)
    assert_passes(report("run", *arguments))


def test_features_are_cut_or_padded(tmp_path):
    for width, expected in (2, X[:, :2]), (5, np.c_[X, np.zeros(90)]):
        (folder := tmp_path / str(width)).mkdir()
        arguments = one_node(folder, "FeatureVectorizer", X, inputdimensions=[width])
        assert np.array_equal(outputs_on_exact(folder, *arguments)[0], expected)


def test_any_nan_is_one_key(tmp_path):
    keys, values = (numpy_helper.from_array(array) for array in (np.float32([np.nan, 0, 0]), np.int16([4, 5, 6])))
    x = np.float32([-np.nan, -0.0, 1])
    arguments = one_node(tmp_path, "LabelEncoder", x, 4, keys_tensor=keys, values_tensor=values)
    assert outputs_on_exact(tmp_path, *arguments)[0].tolist() == [4, 6, -1]


def test_a_tree_that_takes_the_wrong_branch_at_its_threshold_is_named(tmp_path):
    sides = []
    for mode in "BRANCH_LT", "BRANCH_LEQ":
        model, *_ = one_node(tmp_path, "TreeEnsembleRegressor", EDGES, **stumps(mode))
        (y,) = ReferenceEvaluator(str(model)).run(None, {"x": EDGES})
        sides.insert(0, save_inputs(tmp_path / f"{mode}.npz", x=EDGES, y=y))
    finding = root(report("compare", *sides, "--model", model))
    assert (finding["cause"], finding["nodes"], finding["wrong_side"]) == ("wrong-operator", ["node"], "target")


@pytest.mark.parametrize(
    "damage",
    [
        {"nodes_truenodeids": [0, 0, 0] * 2},
        {"nodes_falsenodeids": [9, 0, 0] * 2},
        {"nodes_featureids": [2] * 6},
        {"target_ids": [2] * 8},
        {"nodes_values": [0.1]},
        {"base_values": [1.0] * 3},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_broken_tree_is_an_error(tmp_path, damage):
    model, *flags = one_node(tmp_path, "TreeEnsembleRegressor", EDGES, **stumps(**damage))
    assert '"node"' in error("run", model, *flags, "--target", "emulate:f32")
