"""A retrained model gets its rows in the same table format as the model that it replaces."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.defenses.retraining import wrapped_like


def test_retrained_pipeline_gets_polars_frame():
    polars = pytest.importorskip("polars")
    incomes = np.arange(101)
    table = polars.DataFrame({"income": incomes})
    doubler = FunctionTransformer(lambda rows: rows.with_columns(polars.col("income") * 2))
    pipeline = make_pipeline(doubler, DecisionTreeClassifier()).fit(table, (incomes >= 60) * 1)
    options = {"detectors": (), "weak_spots": False, "n_jobs": 1, "budget": 50}
    model = tabprobe.evaluate(pipeline, table[:1], None, table, **options).model
    retrained = clone(pipeline).fit(table, (incomes >= 70) * 1)
    wrapped = wrapped_like(model, retrained, model.schema.encode(table.to_pandas()))
    assert list(wrapped.predict(table.to_pandas())) == list(incomes >= 70)
