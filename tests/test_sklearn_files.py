"""skops and joblib files of scikit-learn estimators, from this version and from older ones."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge, TweedieRegressor
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import tabprobe
from tabprobe.base.skops_files import skops_io
from tabprobe.data.labelled import Labelled
from tabprobe.models.wrapping import wrap_model

# The table holds the probabilities that scikit-learn 1.9.1 gave for each file in the directory.
OLD_FILES = Path(__file__).with_name("released") / "sklearn_1_9"
TABLE = pd.read_parquet(OLD_FILES / "probabilities.parquet")
X = TABLE[["a", "b"]]


@pytest.mark.parametrize(
    "path", sorted([*OLD_FILES.glob("*.skops"), *OLD_FILES.glob("*.joblib")]), ids=lambda p: p.name
)
def test_file_of_an_older_version_predicts_as_it_did(path):
    estimator = tabprobe.load_model(path, allow_pickle=path.suffix == ".joblib")
    np.testing.assert_allclose(estimator.predict_proba(X)[:, 1], TABLE[path.stem], atol=1e-12)
    assert type(clone(estimator)) is type(estimator)
    data = Labelled.of((X, TABLE["label"]), "X")
    model = wrap_model(estimator, data, data, n_jobs=1)
    assert model.opaque == (path.stem == "spline"), model.route
    np.testing.assert_array_equal(model.predict(X), TABLE[path.stem] > 0.5)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SplineTransformer(), Ridge()),
        TweedieRegressor(),
        TweedieRegressor(power=1.5),
        GradientBoostingRegressor(loss="huber", n_estimators=2),
        KNeighborsRegressor(metric="canberra"),
        RandomizedSearchCV(
            Ridge(),
            {"alpha": stats.loguniform(1, 9)},
            n_iter=2,
            scoring="neg_median_absolute_error",
            random_state=np.random.RandomState(0),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_ordinary_estimator_loads_without_allow_pickle(estimator, tmp_path):
    skops_io().dump(estimator.fit(X, np.exp(X["a"])), path := tmp_path / "model.skops")
    np.testing.assert_array_equal(tabprobe.load_model(path).predict(X), estimator.predict(X))


def test_unreadable_file_of_another_version_names_both_versions(tmp_path):
    path = tmp_path / "model.skops"
    with zipfile.ZipFile(OLD_FILES / "forest.skops") as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            contents = source.read(name)
            if name == "schema.json":
                contents = contents.replace(b"1.9.1", b"0.22.2").replace(b'"nodes"', b'"other"')
            copy.writestr(name, contents)
    message = rf"scikit-learn 0\.22\.2, and the installed {sklearn.__version__} cannot"
    with pytest.raises(tabprobe.InputError, match=message):
        tabprobe.load_model(path)
