from itertools import islice

import numpy as np
import onnx
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from fluesense.model.network import Network
from fluesense_trainer.estimators.blend import Bounded, restored
from fluesense_trainer.estimators.ensemble import Ensemble, Member
from fluesense_trainer.estimators.graph import to_onnx
from fluesense_trainer.estimators.kernel import Shape, fit_kernel, surprise
from fluesense_trainer.estimators.levenberg import Samples, TanhNet, descend
from fluesense_trainer.estimators.linear import fit_ridge
from fluesense_trainer.estimators.lm_net import fit_net, hidden_sizes
from fluesense_trainer.estimators.relu import ReluNet, fit_relu
from fluesense_trainer.estimators.trees import fit_trees


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_hidden_sizes_follow_the_papers_rule():
    assert hidden_sizes(8) == list(range(3, 14))


@pytest.mark.parametrize("paired", [False, True])
def test_normal_equations_agree_with_finite_differences(rng, paired):
    x, earlier, y = rng.normal(size=(50, 3)), rng.normal(size=(50, 3)), rng.normal(size=50)
    net = TanhNet.random(3, 2, rng)

    def output(weights):
        moved = net.with_weights(weights)
        return moved.predict(x) - paired * moved.predict(earlier)

    joined = np.column_stack([approx_fprime(net.flat(), output), y - output(net.flat())])
    samples, moments = Samples(x, y, earlier if paired else None), joined.T @ joined
    np.testing.assert_allclose(samples.gradient(net, np.inf), moments[-1, :-1], atol=1e-3)
    np.testing.assert_allclose(
        samples.curvature(net, np.inf, np.ones(50, "f4")), moments[:-1, :-1], atol=1e-3
    )


def test_a_few_rows_give_the_curvature_also_of_an_input_that_seldom_moves(rng):
    x, net = rng.normal(size=(9000, 3)), TanhNet.random(3, 2, rng)
    x[:, 0] *= 2 * (np.arange(len(x)) % 1000 == 7)
    samples = Samples(x, x[:, 1])
    drawn, counts = samples.influential(600)
    exact = samples.curvature(net, np.inf, np.ones(len(x), "f4"))
    assert drawn.count <= 600
    np.testing.assert_allclose(drawn.curvature(net, np.inf, counts).diagonal(), exact.diagonal(), rtol=0.2)


def test_each_step_lowers_the_loss(rng):
    x = rng.normal(size=(300, 2))
    steps = descend(TanhNet.random(2, 4, rng), Samples(x, np.sin(2 * x[:, 0])), penalty=0.0)
    losses = [loss for _, loss in islice(steps, 20)]
    assert len(losses) == 20
    assert (np.diff(losses) < 0).all()


@pytest.mark.parametrize("rows", [400, 6000])  # the larger takes its curvature from a part of the rows
def test_a_planted_net_is_found_in_any_units(rng, rows):
    def planted(x):
        return 500 + 40 * np.tanh((x[:, 0] - 1e6) / 1e3 + 1e3 * x[:, 1]) - 20 * np.tanh(2e3 * x[:, 1])

    x, unseen = (rng.normal([1e6, 0], [1e3, 1e-3], (count, 2)) for count in (rows, 500))
    y = planted(x) + rng.normal(0, 0.5, rows)
    net = min((fit_net(x, y, 4, rng)[0] for _ in range(2)), key=lambda net: np.std(net.predict(x) - y))
    assert np.std(net.predict(unseen) - planted(unseen)) < 0.25


def test_a_net_does_not_learn_noise(rng):
    net, _ = fit_net(rng.normal(size=(150, 5)), rng.normal(size=150), 12, rng)
    assert net.predict(rng.normal(size=(500, 5))).std() < 0.4


def test_a_robust_net_ignores_gross_errors(rng):
    x = rng.uniform(-2, 2, (400, 1))
    y = np.sin(x[:, 0]) + rng.normal(0, 0.02, 400) + 10 * (np.arange(400) % 20 == 0)
    net, _ = fit_net(x, y, 4, rng, robust=True)
    assert np.abs(net.predict(x) - np.sin(x[:, 0])).mean() < 0.03


def test_signs_hold_far_outside_the_data(rng):
    x = rng.normal(size=(500, 3))
    net, _ = fit_net(x, np.sin(2 * x[:, 1]) + x[:, 0] * x[:, 2], 6, rng, signs=np.array([0, 1, -1]))
    points = rng.normal(0, 10, (2000, 3))
    assert (net.predict(points + np.array([0, 0.3, 0])) >= net.predict(points) - 1e-9).all()
    assert (net.predict(points + np.array([0, 0, 0.3])) <= net.predict(points) + 1e-9).all()


def test_the_kernel_model_agrees_with_scikit_learn(rng):
    x, y, shape = rng.random((60, 2)), rng.normal(size=60), Shape.usual(2)
    first, second = (
        np.exp(height) * Matern(3**0.5 / np.exp(scales), nu=1.5)
        for height, scales in zip(shape.heights, shape.scales, strict=True)
    )
    peer = GaussianProcessRegressor(first + second, alpha=np.exp(shape.noise[0]), optimizer=None)
    _, (without,) = fit_kernel(shape, x, y, [np.arange(10)])
    expected = peer.fit(x[10:], y[10:] - y.mean()).predict(x) + y.mean()
    np.testing.assert_allclose(without.predict(x), expected, atol=1e-5)


def test_the_likelihood_s_gradient(rng):
    x, y, usual = rng.random((30, 2)), rng.normal(size=30), Shape.usual(2)
    numbers = usual.flat() + rng.normal(0, 0.5, len(usual.flat()))
    expected = approx_fprime(numbers, lambda n: surprise(usual.with_numbers(n), x, y)[0], 1e-6)
    np.testing.assert_allclose(surprise(usual.with_numbers(numbers), x, y)[1], expected, rtol=2e-3, atol=1e-2)


def test_relu_nets_learn_a_curve_and_one_net_gives_their_mean(rng):
    x = rng.normal(size=(2000, 2))
    y = 50 + np.abs(x[:, 0]) - np.maximum(*x.T)
    nets = [fit_relu(x[:1000], y[:1000], 0.05, rng) for _ in range(3)]
    mean = ReluNet.mean_of(nets).predict(x)
    np.testing.assert_allclose(mean, np.mean([net.predict(x) for net in nets], axis=0))
    assert np.std((mean - y)[1000:]) < 0.1 * y.std()


FITS = {
    "bounded relu": lambda x, y, rng: Bounded(fit_relu(x, y, 0.1, rng), np.full(3, 0.2), np.full(3, 0.9)),
    "line": lambda x, y, rng: fit_ridge(x, y),
    "net": lambda x, y, rng: fit_net(x, y, 4, rng)[0],
    "logarithm": lambda x, y, rng: restored(fit_ridge(x, np.log(y)), 0.0, np.log(y)),
    "root": lambda x, y, rng: restored(fit_ridge(x, y**0.5), 0.5, y**0.5),
    "kernel": lambda x, y, rng: fit_kernel(Shape.usual(3), x, y)[0],
    "trees": lambda x, y, rng: fit_trees(x, y, np.zeros(3), 0),
}


@pytest.mark.parametrize("family", FITS)
def test_the_export_equals_the_model(rng, family):
    x = rng.random((150, 3), np.float32)
    model = FITS[family](x.astype(float), np.exp(x[:, 0] + x[:, 1] * x[:, 2], dtype=float), rng)
    members = [Member(model, range(3), np.array([share])) for share in (0.3, 0.7)]
    graph = to_onnx(Ensemble(members, np.zeros(1)), 3)
    onnx.checker.check_model(onnx.load_from_string(graph), full_check=True)
    np.testing.assert_allclose(Network(graph).run_on(x)[:, 0], model.predict(x.astype(float)), rtol=2e-4)
