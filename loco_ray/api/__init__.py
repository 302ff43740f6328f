"""The Python API. `loco_ray` hands on its public names, and the commands call it."""
