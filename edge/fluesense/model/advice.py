"""The manifest's part for dosing advice."""

from fluesense.model.program import Part


class Advice(Part):
    pass
