"""The progress lines of `auto`."""

from fluesense.messages import Template

SEARCHING = Template("searching inputs, delays and time constants", key="step.searching")
VALIDATED = Template("{family}: RMSE {rmse:.4g} in validation", key="step.validated")
CORRECTING = Template("fitting the correction from the analyser", key="step.correcting")
FORECASTING = Template("trying a direct forecast from the analyser's own past", key="step.forecasting")
