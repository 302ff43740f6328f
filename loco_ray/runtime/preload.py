"""Each worker of our own Ray imports this first. Ray's helpers spend most of their lives importing."""

from loco_ray.process import tune_this_process
from loco_ray.runtime.private import die_with_the_raylet

tune_this_process()
die_with_the_raylet()
