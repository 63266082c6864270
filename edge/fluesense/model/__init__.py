"""The model file: its manifest, its checksum and its network."""
