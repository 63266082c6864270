"""A PLC's list of tags, as pasted from a spreadsheet or its programming tool."""
