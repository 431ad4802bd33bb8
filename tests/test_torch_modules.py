"""A torch module is called in its own dtype and batch sizes, and must be deterministic."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import tabprobe
from tabprobe import InputError
from tabprobe.data.labelled import Labelled
from tabprobe.models.wrapping import wrap_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(101, 2)).round(2), columns=["a", "b"])
Y = (X["a"] > 0).astype(int)
OFFSET = 1_700_000_000


class OffsetModule(nn.Module):
    """Subtracts a value that float32 resolves only to 128."""

    def __init__(self, storage):
        super().__init__()
        offset = torch.tensor([OFFSET + 0.5, 0], dtype=torch.float64)
        self.layer = create_sign_layer()
        if storage == "buffer":
            self.register_buffer("offset", offset)
        else:
            self.offset = nn.Parameter(offset) if storage == "parameter" else offset

    def forward(self, inputs):
        return self.layer((inputs - self.offset).float())


class FunctionalDropout(nn.Module):
    def forward(self, inputs):
        return nn.functional.dropout(inputs, 0.01)


def create_sign_layer():
    layer = nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.tensor([[-1.0, 0], [1, 0]])
    return layer


def export_module(module, directory, batch=torch.export.Dim.DYNAMIC, dtype=torch.float32):
    example = (torch.zeros(8, 2, dtype=dtype),)
    program = torch.export.export(module, example, dynamic_shapes=({0: batch},))
    torch.export.save(program, directory / "model.pt2")
    return tabprobe.load_model(directory / "model.pt2", allow_pickle=True)


def build_model(module, table=X, **options):
    data = Labelled.of((table, Y), "X")
    return wrap_model(module, data, data, n_jobs=1, **options)


@pytest.mark.parametrize("storage", ["parameter", "buffer", "attribute", "export"])
def test_float64_module_receives_unrounded_inputs(storage, tmp_path):
    module = OffsetModule("buffer" if storage == "export" else storage).eval()
    if storage == "export":
        module = export_module(module, tmp_path, dtype=torch.float64)
    table = X.assign(a=OFFSET + (100 * X["a"]).round().astype(int))
    model = build_model(module, table)
    np.testing.assert_array_equal(model.predict(table), table["a"] > OFFSET)
    np.testing.assert_array_equal(model.labels(table.to_numpy(float)), table["a"] > OFFSET)


def test_gradient_attack_crosses_the_boundary_of_a_float64_module():
    table = X.assign(a=(OFFSET + 0.5 + X["a"]).round(2))
    options = {"attack": "cw", "detectors": [], "weak_spots": False, "n_jobs": 1}
    result = tabprobe.evaluate(OffsetModule("buffer"), table[:2], Y[:2], (table, Y), **options)
    assert ((result.adversarial["a"] > OFFSET + 0.5) != Y[:2]).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_module_receives_its_dtype(dtype):
    model = build_model(create_sign_layer().to(dtype))
    np.testing.assert_array_equal(model.predict(X), Y)
    np.testing.assert_array_equal(model.identity[0], [[-1, 0], [1, 0]])


def test_integer_module_rejects_missing_values():
    module = nn.EmbeddingBag.from_pretrained(torch.tensor([[1.0, -1], [-1, 1]]))
    table = pd.DataFrame({"a": Y, "b": Y})
    np.testing.assert_array_equal(build_model(module, table).predict(table), Y)
    with pytest.raises(InputError, match="'b' as int64, which cannot represent a missing"):
        build_model(module, table, declaration={"features": {"b": {"blank": True}}})


@pytest.mark.parametrize(
    "batch",
    [None, torch.export.Dim("batch", min=6, max=16), 4 * torch.export.Dim("quarter", max=4)],
    ids=["static", "bounded", "derived"],
)
def test_exported_batch_limits_are_respected(batch, tmp_path):
    model = build_model(export_module(create_sign_layer().eval(), tmp_path, batch))
    np.testing.assert_array_equal(model.predict(X), Y)
    np.testing.assert_array_equal(model.predict(X[:1]), Y[:1])


@pytest.mark.parametrize("layer", [nn.Dropout(0.001), nn.BatchNorm1d(2)], ids=["dropout", "norm"])
def test_export_in_training_mode_is_rejected(layer, tmp_path):
    module = nn.Sequential(layer, create_sign_layer())
    with pytest.raises(InputError, match="exported in training mode"):
        build_model(export_module(module.train(), tmp_path))
    np.testing.assert_array_equal(build_model(export_module(module.eval(), tmp_path)).predict(X), Y)


@pytest.mark.parametrize("is_traced", [False, True])
def test_submodule_in_training_mode_is_evaluated_on_a_copy(is_traced):
    module = nn.Sequential(dropout := nn.Dropout(0.5), create_sign_layer()).eval()
    module = torch.fx.symbolic_trace(module) if is_traced else module
    dropout.train()
    np.testing.assert_array_equal(build_model(module).predict(X), Y)
    assert dropout.training


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (FunctionalDropout(), "random outputs"),
        (nn.BatchNorm1d(2, track_running_stats=False), "depends on the other rows"),
    ],
    ids=["dropout", "norm"],
)
def test_nondeterministic_module_is_rejected(layer, message):
    torch.manual_seed(0)
    with pytest.raises(InputError, match=message):
        build_model(nn.Sequential(layer, create_sign_layer()).eval())


def test_export_requires_allow_pickle(tmp_path):
    export_module(create_sign_layer(), tmp_path)
    with pytest.raises(InputError, match=r"stores Python source.*allow_pickle=true"):
        tabprobe.load_model(tmp_path / "model.pt2")
