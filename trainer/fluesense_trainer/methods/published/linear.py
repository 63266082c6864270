"""The linear model stage."""

from fluesense.messages import Template
from fluesense_trainer.estimators.linear import fit_ridge
from fluesense_trainer.methods.design import Design
from fluesense_trainer.methods.published.dataset import Dataset

FAMILY = Template("a linear model", key="linear.family")


def fit_linear(dataset: Dataset) -> Design:
    fit, validation = dataset.split()
    errors = dataset.y[validation] - fit_ridge(dataset.x[fit], dataset.y[fit]).predict(dataset.x[validation])
    return dataset.design(fit_ridge(dataset.x, dataset.y), FAMILY(), errors)
