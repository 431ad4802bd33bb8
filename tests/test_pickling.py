"""Results, models and problems can be sent to another process, whatever the model."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import tabprobe
from tabprobe.attacks.base import as_attack
from tabprobe.base.presets import make
from tabprobe.data.labelled import Labelled
from tabprobe.inputs import Inputs
from tabprobe.runner.runner import run_all

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
Y = (X["a"] > 0).astype(int)
WEIGHTS = np.array([[-1, 1], [0, 0], [0, 0]], np.float32)


def local_module(folder):
    class Local(torch.nn.Module):
        def forward(self, rows):
            return rows @ torch.from_numpy(WEIGHTS)

    return Local().eval()


def exported_module(folder):
    module = torch.nn.Linear(3, 2, bias=False)
    module.weight.data = torch.tensor(WEIGHTS.T)
    any_batch = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(module, (torch.zeros(2, 3),), dynamic_shapes=any_batch)
    torch.export.save(program, folder / "model.pt2")
    return tabprobe.load_model(folder / "model.pt2", allow_pickle=True)


def onnx_graph(folder):
    pytest.importorskip("onnxruntime")
    import onnx
    from onnx import helper

    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])]
        for name, width in (("rows", 3), ("logits", 2))
    ]
    nodes = [helper.make_node("MatMul", ["rows", "weights"], ["logits"])]
    graph = helper.make_graph(nodes, "g", *ends, [onnx.numpy_helper.from_array(WEIGHTS, "weights")])
    saved = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(saved, folder / "model.onnx", save_as_external_data=True, size_threshold=0)
    return tabprobe.load_model(folder / "model.onnx")


MODELS = {
    "trees": lambda folder: LGBMClassifier(n_estimators=5, verbose=-1).fit(X, Y),
    "linear": lambda folder: LogisticRegression().fit(X, Y),
    "lambda": lambda folder: lambda rows: (rows["a"] > 0).astype(int),
    "module": local_module,
    "pt2": exported_module,
    "onnx": onnx_graph,
}


def evaluated(model, **options):
    return tabprobe.evaluate(model, X[:4], Y[:4], (X, Y), budget=100, **options)


@pytest.mark.parametrize("kind", MODELS)
def test_a_result_and_a_problem_come_back_whole(kind, tmp_path):
    result = evaluated(MODELS[kind](tmp_path), attack="whittle", detectors=[])
    loaded = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(loaded.rows, result.rows)
    assert loaded.model.route == result.model.route
    assert (loaded.model.predict(loaded.adversarial) == 1 - Y[:4]).all()

    inputs = Inputs(Labelled(X[:4], Y[:4]), Labelled(X, Y))
    problem = inputs.build_problem(result.model, None, "l2", 100, make("dependents", "default"))
    problem = pickle.loads(pickle.dumps(problem))
    records = run_all(problem, as_attack("whittle").plan(problem))
    np.testing.assert_array_equal([record.best for record in records], result.adversarial)


def test_a_guarded_lambda_opens_in_another_process(tmp_path):
    result = evaluated(MODELS["lambda"](tmp_path), detectors=["iforest"], defense="reject")
    program = (
        "import pickle, sys; result = pickle.load(sys.stdin.buffer); "
        "print(result.model.predict(result.original))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(result), capture_output=True, check=True
    )
    assert done.stdout.decode().strip() == str(result.model.predict(X[:4]))
