"""How the gateway reaches a plant.

`driver`, `keys` and `channel` are the whole interface, and `protocols` lists the drivers that fill it.
A driver brings its own keys of the site file, and imports its library only when a site opens a device of it.
"""
