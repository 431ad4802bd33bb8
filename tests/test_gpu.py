"""Networks on a CUDA device, judged by the same weights in float64 on the CPU."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits

import tabprobe
from tabprobe.base.presets import preset
from tabprobe.contract.tables import mixed_table
from tabprobe.models.training.export import EXPORTED_NETWORK, save_model
from tabprobe.models.training.targets import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
SHAPE = (1, 8, 8)
SCHEMA = {"shape": SHAPE, "features": {"*": {"type": "numeric", "min": 0, "max": 1, "step": 1e-6}}}


@pytest.fixture(scope="module")
def digits():
    pixels, labels = load_digits(return_X_y=True)
    return pd.DataFrame(pixels / 16, dtype=np.float32).add_prefix("p"), pd.Series(labels)


def train(digits):
    tuned = preset("tuned", "rambo_cifar10")["cnn"] | {"epochs": 4, "hidden": [64, 64]}
    return Trainer.of(preset("model", "cnn"), tuned, shape=SHAPE).fit(*digits)


@pytest.fixture(scope="module")
def cnn(digits):
    return train(digits)


def attack(model, digits, name="hsj", **options):
    frame, labels = digits
    options = {"budget": 3_000, "detectors": []} | options
    return tabprobe.evaluate(model, frame[:16], labels[:16], digits, SCHEMA, name, **options)


def assert_evades_on_the_cpu(module, result):
    rows = result.rows[result.attacked]
    images = torch.tensor(result.adversarial[result.attacked].to_numpy(float)).view(-1, *SHAPE)
    answers = copy.deepcopy(module).cpu().double()(images).argmax(dim=1).numpy()
    assert len(rows) >= 10
    assert rows["success"].all()
    assert (answers != rows["label"]).all()


@pytest.mark.parametrize(
    ("name", "executor"),
    [("hsj", "auto"), ("rambo", "threads"), ("signopt", "processes"), ("cw", "auto")],
)
def test_a_users_module_is_attacked_where_it_sits(cnn, digits, name, executor):
    module = copy.deepcopy(cnn.network.module)
    assert_evades_on_the_cpu(module, attack(module, digits, name, executor=executor, n_jobs=2))
    assert next(module.parameters()).is_cuda
    assert torch.backends.cudnn.allow_tf32  # torch's own default, which was put back


def test_training_repeats_and_its_files_open_on_a_cpu(cnn, digits, tmp_path):
    assert cnn.network.device.type == "cuda"
    assert (train(digits).predict_proba(digits[0]) == cnn.predict_proba(digits[0])).all()
    saved = tabprobe.load_model(save_model(cnn, tmp_path))
    exported = torch.export.load(tmp_path / EXPORTED_NETWORK).module()
    answers = exported(torch.tensor(digits[0].to_numpy()).view(-1, *SHAPE)).argmax(dim=1)
    assert (answers.numpy() == saved.predict(digits[0])).all()


@pytest.mark.parametrize("defense", ["adv_training", "distillation"])
def test_a_network_is_hardened(cnn, digits, defense):
    result = attack(cnn, digits, defense=defense)
    assert_evades_on_the_cpu(result.model.classifier.original.network.module, result)


def test_a_tabular_network_with_its_detectors_and_a_surrogate():
    frame, labels = mixed_table(800)
    model = Trainer.of(preset("model", "mlp")).fit(frame, pd.Series(labels))
    transfer = {"name": "transfer", "selector": "random"}
    tables = frame[:30], labels[:30], (frame, labels)
    result = tabprobe.evaluate(model, *tables, attack=transfer, detectors=["ae", "shap"])
    evaded = result.rows["success"]
    assert evaded.any()
    assert (model.predict(result.adversarial[evaded]) != result.rows["label"][evaded]).all()
