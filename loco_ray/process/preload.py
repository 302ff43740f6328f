"""Each process of our own Ray imports this first. Ray's helpers spend most of their lives importing."""

from loco_ray.process import tune_this_process

tune_this_process()
