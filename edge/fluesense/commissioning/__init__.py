"""What an engineer does to a site: check it, probe it, map it, update it and export its history."""
