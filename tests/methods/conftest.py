import pytest

from fluesense_trainer.models import relu_net
from fluesense_trainer.stages import rbf


@pytest.fixture(autouse=True)
def short_searches(monkeypatch, request):
    """Outside the soak the same code runs for fewer rounds."""
    if not request.node.get_closest_marker("soak"):
        monkeypatch.setattr(rbf, "TRIALS", 150)
        monkeypatch.setattr(relu_net, "MOST_EPOCHS", 2)
