"""The site file: devices, tags and sensors, and whether they fit each other and their models."""
