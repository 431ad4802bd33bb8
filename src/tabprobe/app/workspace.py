"""The data and the model that a run's settings describe, built once and then reused."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml

from tabprobe.base.errors import InputError, blamed_on, listed
from tabprobe.base.presets import names, preset
from tabprobe.base.progress import bar
from tabprobe.base.store import Store, content_digest, fingerprint
from tabprobe.data.downloads import files_of
from tabprobe.data.preparation import Dataset, prepare
from tabprobe.models.backends.http.endpoint import Endpoint
from tabprobe.models.inspection.inputs import expected_columns
from tabprobe.models.loading.expectations import expectations_of
from tabprobe.models.loading.regressors import refuse_regressor
from tabprobe.models.model import Traits
from tabprobe.models.training.targets import NETWORK, Trainer
from tabprobe.schema.bands import Bands, bands_from
from tabprobe.schema.declaration import read_declaration

Settings = Mapping[str, Any]
PLACES = ("download", "path", "reference", "rows", "schema", "obtain", "class_names")
OPTIONAL = ("header", "member")


@dataclass
class Workspace:
    settings: Settings

    @cached_property
    def store(self) -> Store:
        paths = self.settings["paths"]
        return Store(Path(paths["cache"]), Path(paths["artifacts"]))

    @property
    def supplied_model(self) -> bool:
        return "estimator" not in self.settings["model"]

    @property
    def as_is(self) -> bool:
        """Whether the table is for a model trained elsewhere, as one without classes must be."""
        no_classes = self.settings["dataset"]["label"] is None or self.settings["goal"] is not None
        return self.supplied_model or (no_classes and self.settings["task"]["name"] == "schema")

    @cached_property
    def bands(self) -> Bands | None:
        return bands_from(self.settings["model"].get("bands"), self.settings["goal"])

    @cached_property
    def class_names(self) -> dict[str, str]:
        """What the report calls each label, by the label's text. Bands have their own names."""
        names = self.settings["dataset"].get("class_names") or {}
        if not isinstance(names, Mapping) or len(set(map(str, names.values()))) < len(names):
            raise InputError(
                "dataset.class_names must give each label its own name, as in "
                f"{{0: normal, 1: hateful}}, not {names!r}"
            )
        return {} if self.bands else {str(label): str(name) for label, name in names.items()}

    @cached_property
    def files(self) -> list[Path]:
        return files_of(self.settings["dataset"])

    @cached_property
    def contents(self) -> list[str]:
        """A digest of each of the data set's files."""
        return list(map(content_digest, self.files))

    @cached_property
    def declared(self) -> dict[str, Any]:
        return read_declaration(self.settings["dataset"]["schema"])

    @cached_property
    def data_digest(self) -> str:
        """Of the files' contents and of all that shapes the rows, wherever the files lie."""
        settings, seed = self.settings["dataset"], self.settings["seed"]
        recipe = {key: value for key, value in settings.items() if key not in PLACES}
        # Tuned values are filed under this digest, so what changes no row stays out of it.
        recipe = {k: value for k, value in recipe.items() if k not in OPTIONAL or value is not None}
        declared = {key: value for key, value in self.declared.items() if key != "lines"}
        return fingerprint(*self.contents, recipe, declared, seed, self.supplied_model)

    @cached_property
    def dataset(self) -> Dataset:
        def build() -> Dataset:
            needed = expected_columns(self.model) if self.supplied_model else ()
            arguments = self.declared, self.settings["seed"], self.supplied_model, needed
            return prepare(self.files, self.reading, *arguments)

        key: tuple[object, ...] = (self.data_digest,)
        if self.supplied_model:
            if not self.model_path.exists():
                return build()
            key += (self.model_digest, self.settings["model"], self.settings["goal"])
        name = f"data/{self.settings['dataset']['name']}"
        return self.store.get(name, key, build, publish=self.settings["task"]["name"] == "prepare")

    @cached_property
    def reading(self) -> Settings:
        """The data set's settings, with what a supplied model expects of its table."""
        settings = dict(self.settings["dataset"])
        if not isinstance(settings["drop"], list):
            settings["drop"] = [settings["drop"]]
        settings["scored"] = self.as_is and self.bands is not None
        if self.supplied_model:
            if not self.bands:  # Its labels would otherwise be refused first, as too many classes.
                refuse_regressor(self.model)
            settings["expect"] = partial(expectations_of, self.model, settings)
        return settings

    @property
    def model_path(self) -> Path:
        """Where a supplied model comes from. Code and endpoints have no such file."""
        model = self.settings["model"]
        return Path(str(model["url" if "url" in model else "path"])).expanduser()

    def tuned_path(self, model: str) -> Path:
        dataset = self.settings["dataset"]
        # Users' files share one name, so theirs are told apart by content.
        folder = dataset["name"] + (f"-{self.data_digest[:8]}" if "path" in dataset else "")
        return Path(self.settings["paths"]["artifacts"], "tuned", folder, f"{model}.yaml")

    def tuned(self, model: str) -> dict[str, Any]:
        """What `task=tune` wrote, or else what ships in conf/tuned."""
        name = self.settings["hyperparameters"]
        if name == self.settings["dataset"]["name"] and self.tuned_path(model).exists():
            return _read_tuned(self.tuned_path(model), self.settings["model"], model)
        return dict(preset("tuned", name).get(model, {})) if name in names("tuned") else {}

    @property
    def traits(self) -> Traits:
        """Of a model that is yet to be trained here."""
        network = self.settings["model"]["estimator"] == NETWORK
        return Traits(trees=not network, network=network, ranges=self.bands is not None)

    def trainer(self, tuned: Mapping[str, Any] | None = None) -> Trainer:
        model = self.settings["model"]
        if self.supplied_model:
            raise InputError(
                f"model={model['name']} is already trained; choose a built-in one to train or tune"
            )
        values = self.tuned(model["name"]) if tuned is None else tuned
        shape = self.dataset.schema.get("shape")
        return Trainer.of(model, values, seed=self.settings["seed"], shape=shape)

    @property
    def training_part(self) -> str:
        return "attacker" if self.settings["model"]["name"] == "surrogate" else "target"

    @cached_property
    def model_digest(self) -> str:
        if self.supplied_model:
            path = self.model_path
            # Code and remote models can change unseen, so no two runs count as the same.
            return content_digest(path) if path.exists() else uuid.uuid4().hex
        return fingerprint(self.data_digest, self.trainer())

    @cached_property
    def model(self) -> Any:
        settings = self.settings["model"]
        if "url" in settings:
            return Endpoint.of(settings)
        if self.supplied_model:
            from tabprobe.models.files import supplied_model

            return supplied_model(settings, self.settings["tracking"]["uri"])

        def train() -> Any:
            frame, labels = self.dataset.part(self.training_part)
            with bar(f"Training {settings['name']}"):
                return self.trainer().fit(frame, labels, self.settings["n_jobs"])

        name = f"models/{self.settings['dataset']['name']}/{settings['name']}"
        publish = self.settings["task"]["name"] == "train"
        return self.store.get(name, (self.model_digest,), train, publish=publish)


def _read_tuned(path: Path, own: Settings, model: str) -> dict[str, Any]:
    """Anyone may have put the file there, and some parameters name files or other machines."""
    with blamed_on(f"cannot read {path}"):
        values = yaml.safe_load(path.read_bytes())
    if not isinstance(values, dict):
        raise InputError(f"{path} must map hyperparameters to their values")
    if model == own["name"]:
        known = {*own["params"], *own["untuned"], *own["search"]}
        texts = [key for key, value in values.items() if not isinstance(value, int | float | None)]
        if foreign := [key for key in texts if key not in known]:
            raise InputError(f"{path} sets {listed(foreign)}, which model={model} does not tune")
    return values
