"""The papers' presets, and the parts that were added for them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.attacks.base import Attack, as_attack
from tabprobe.attacks.descent import MEASURES, Stall
from tabprobe.base.errors import InputError
from tabprobe.base.presets import build, preset
from tabprobe.models.backends.torch.precision import full_precision
from tabprobe.models.loading.labelling import labels_by_name
from tabprobe.models.training.export import save_model
from tabprobe.models.training.targets import Trainer

CLASS_NAMES = ["tabby, tabby cat", "crane", "crane", "Egyptian cat"]


@pytest.mark.parametrize(("experiment", "side"), [("rambo_cifar10", 32), ("rambo_imagenet", 224)])
def test_an_image_preset_reaches_whichever_stage_comes_first(experiment, side):
    words = f"experiment={experiment}", "dataset=images"
    settings = settings_for(*words)
    first, values = build(settings["attack"]).first, 3 * settings["dataset"]["size"] ** 2
    assert values == 3 * side**2
    assert (first.radius, first.tolerance) == pytest.approx((1 / values, values**-1.5), rel=0.01)
    assert first == build(settings_for(*words, "attack=hsj")["attack"])
    other = build(settings_for(*words, "attack.first=signopt")["attack"])
    assert other.first.beta == other.last.beta == 0.001


def test_a_stages_own_settings_win():
    stages = {"hsj": {"radius": 0.1, "steps": 7}}
    attack = as_attack({"name": "rambo", "first": {"name": "hsj", "steps": 3}, "stages": stages})
    assert (attack.first.radius, attack.first.steps) == (0.1, 3)
    with pytest.raises(InputError, match="median"):
        as_attack({"name": "rambo", "block_measure": "median"})


@pytest.mark.parametrize(("measure", "stops_at"), [("last", 4), ("best", 6), ("mean", 8)])
def test_a_stall_is_measured_as_asked(measure, stops_at):
    """Windows of two queries end at 7, 7, 5 and 5, with bests 7, 5, 5, 5 and means 8, 6, 5, 5."""
    stall, seen = Stall(window=2, epsilon=0.5, measure=MEASURES.index(measure)), []

    class Walk(Attack):
        def search(self, oracle):
            for distance in [9.0, 9.0, 7.0, 5.0, 7.0, *[5.0] * 6]:
                if stall.reached(oracle, distance):
                    return seen.append(oracle.queries)
                oracle.ask(oracle.region.origin)
            return None

    rows = pd.DataFrame({"x": [0.0, 1.0]})
    tabprobe.evaluate(lambda f: f["x"] > 0.5, rows[:1], None, rows, attack=Walk(), detectors=[])
    assert seen == [stops_at]


def test_a_start_is_given_up_after_its_tries():
    rows = pd.DataFrame({"x": np.linspace(0, 1, 40)})
    attack = {"name": "hsj", "start": "noise", "start_tries": 100}
    result = tabprobe.evaluate(
        lambda f: f["x"] > 2, rows[:3], None, rows, None, attack, detectors=[]
    )
    assert result.rows["queries"].tolist() == [100] * 3


def test_the_cifar_network_learns_mirrored_images_and_is_saved(tmp_path):
    pixels, labels = load_digits(return_X_y=True)
    frame = pd.DataFrame(pixels / 16).add_prefix("p")
    mirrored = pd.DataFrame(pixels.reshape(-1, 8, 8)[..., ::-1].reshape(-1, 64) / 16).add_prefix(
        "p"
    )
    tuned = preset("tuned", "rambo_cifar10")["cnn"] | {"epochs": 5}
    cnn = Trainer.of(preset("model", "cnn"), tuned, shape=(1, 8, 8)).fit(frame, pd.Series(labels))
    assert (cnn.predict(mirrored) == labels).mean() > 0.85
    saved = tabprobe.load_model(save_model(cnn, tmp_path))
    assert (saved.predict_proba(frame) == cnn.predict_proba(frame)).all()


def test_tf32_is_off_only_while_a_gpu_network_runs():
    cudnn = torch.backends.cudnn
    with full_precision(torch.device("cuda")):
        assert (cudnn.allow_tf32, cudnn.deterministic) == (False, True)
    assert (cudnn.allow_tf32, cudnn.deterministic) == (True, False)


def test_labels_name_a_pretrained_networks_classes():
    matched = labels_by_name(["2", "egyptian_cat", "tabby"], CLASS_NAMES)
    assert matched == ["tabby", "crane (1)", "2", "egyptian_cat"]
    assert labels_by_name(["n1", "n2", "n3", "n4"], CLASS_NAMES) == ["n1", "n2", "n3", "n4"]
    for labels in (["crane", "tabby"], ["dog", "tabby"], ["0", "tabby"]):
        with pytest.raises(InputError, match=labels[0]):
            labels_by_name(labels, CLASS_NAMES)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A tiny ResNet in the Hub's layout, and images that it puts in more than one class."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(**sizes, id2label=dict(enumerate(CLASS_NAMES)))
    network = transformers.ResNetForImageClassification(config).eval()
    images = torch.rand(24, 3, 8, 8)

    def logits(pixels):
        return network((torch.as_tensor(pixels).float().view(-1, 3, 8, 8) - 0.4) / 0.2).logits

    network.classifier[-1].bias.data -= logits(images).mean(dim=0).detach()
    network.save_pretrained(folder := tmp_path_factory.mktemp("pretrained"))
    (folder / "preprocessor_config.json").write_text(
        '{"size": 8, "do_normalize": true, "image_mean": [0.4], "image_std": [0.2]}'
    )
    return SimpleNamespace(folder=folder, logits=logits, frame=pd.DataFrame(images.flatten(1)))


def test_a_pretrained_network_is_attacked_behind_its_normalisation(pretrained):
    frame, model = pretrained.frame, tabprobe.load_model(pretrained.folder)
    own = pretrained.logits(frame.to_numpy(copy=True)).argmax(dim=1).numpy()
    labels = np.array(["tabby", "1", "2", "Egyptian_cat"])[own]
    schema = {"shape": [3, 8, 8]}
    result = tabprobe.evaluate(model, frame, labels, None, schema, "hsj", 200, detectors=[])
    assert result.metrics["model/accuracy"] == result.metrics["success_rate"] == 1
    edited = pretrained.logits(result.adversarial.to_numpy(copy=True))
    assert (edited.argmax(dim=1).numpy() != own).all()
    with pytest.raises(InputError, match=r"dataset\.size=8"):
        tabprobe.evaluate(model, frame.iloc[:, :48], labels, schema={"shape": [3, 4, 4]})


def test_a_pretrained_networks_pickled_weights_are_refused(pretrained, tmp_path):
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_bytes((pretrained.folder / name).read_bytes())
    weights = tabprobe.load_model(pretrained.folder).network.state_dict()
    torch.save(weights, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        tabprobe.load_model(tmp_path)
    assert tabprobe.load_model(tmp_path, allow_pickle=True).side == 8
