"""The stages of `miv_lm`, `lm_net` and `sampled_lm`, and the recipes that ship with them."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_samples, silhouette_score
from sklearn.neighbors import NearestNeighbors

from fluesense._scan import Grade
from fluesense_trainer.methods.published.algorithms.clusters import (
    best_by_silhouette,
    clusterings,
    silhouettes,
)
from fluesense_trainer.methods.published.isolated import body_of
from fluesense_trainer.methods.published.typical import greedy_cover
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.simulator import Plant
from fluesense_trainer.simulator.catalysts import catalyst_designs
from tests.methods.records import table_of
from tests.support import ROOT
from tests.tables.cases import StaticModel


def test_silhouettes_agree_with_scikit_learn():
    x, _ = make_blobs(1500, 4, centers=5, cluster_std=1.5, random_state=1)
    labellings = np.array([model.labels_ for model in clusterings(x, range(2, 8), 0)])
    expected = [silhouette_samples(x, labels)[:100] for labels in labellings]
    np.testing.assert_allclose(silhouettes(x, labellings, np.arange(100)), expected, atol=1e-4)
    best = np.argmax([silhouette_score(x, labels) for labels in labellings])
    assert best_by_silhouette(x, labellings, 0)[0] == best


def test_each_row_left_out_has_its_nearest_neighbour_kept():
    points = np.random.default_rng(0).normal(size=(500, 3))
    kept = greedy_cover(points)
    nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[1][:, 0]
    assert kept[nearest[~kept]].all()
    assert kept.mean() < 0.6


def test_a_second_way_of_running_is_not_isolated():
    rng = np.random.default_rng(0)
    low, high = body_of(np.concatenate([rng.normal(0, 1, 2000), rng.normal(20, 1, 100), [60, -30]]))
    assert -5 < low < -2
    assert 20 < high < 25


def test_impact_drops_useless_and_repeated_inputs_and_voting_finds_bad_rows():
    rng = np.random.default_rng(0)
    a, b, useless = rng.uniform(10, 20, (3, 150))
    y = a * b + rng.normal(0, 1, 150)
    y[[4, 70]] *= [3, 0.3]
    model = StaticModel(table_of(a=a, b=b, useless=useless, copy=2 * a + 1, y=y), method="miv_lm")
    assert model.inputs == ["a", "b"]
    assert "repeats a" in model.design.dropped["copy"]
    assert [each.name for each in model.design.findings["bad_samples"].charts[0].bars] == [5, 71]
    assert model.rmse(table_of(a=b, b=a, y=a * b)) < 1


def test_readings_dropped_as_isolated_are_outside_the_envelope():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 1, (2, 2000))
    y = np.sin(3 * a) + b
    a[:6] = 9
    model = StaticModel(table_of(a=a, b=b, y=y), method="sampled_lm")
    findings = model.design.findings
    isolated, parts = findings["isolated_points"].charts[0].bars[0], findings["split"].reason.values
    before, after = isolated.remark.values["kurtosis"]
    assert (isolated.name, isolated.value) == ("a", 6)
    assert before > 50 and after == pytest.approx(1.8, abs=0.1)  # that of a uniform distribution
    assert parts["fitted"] == pytest.approx(2 * parts["validated"], abs=2) == parts["tested"] * 2
    assert 0.3 < findings["typical_samples"].reason.values["share"] < 0.9
    assert model(table_of(a=[0.5, 9], b=[0.5, 0.5])).grade.tolist() == [Grade.GOOD, Grade.UNCERTAIN]


SIMULATED = {
    "catalyst-volume": lambda: catalyst_designs(120, bad_share=0),
    "ozone-demand": lambda: Plant(parts=["ozone"]).history(2),
    "fgd-efficiency": lambda: Plant(period_s=300, parts=["fgd"]).history(20),
}


@pytest.mark.parametrize("name", SIMULATED)
def test_the_recipe_is_accepted_on_simulated_data(name):
    trained = train(load_recipe(ROOT / "recipes" / f"{name}.toml"), SIMULATED[name]())
    scores = trained.trial.scores()
    assert trained.accepted
    assert scores["rmse"] < 0.5 * scores["baseline_rmse"]
