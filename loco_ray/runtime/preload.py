"""Each worker of our own Ray imports this first. Ray's helpers spend most of their lives importing."""

from loco_ray.process import tune_this_process
from loco_ray.runtime import private

tune_this_process()
private.die_with_the_raylet()
