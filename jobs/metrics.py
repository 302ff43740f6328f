"""For `ray job submit`: takes the arguments of `loco-ray metrics`."""

import sys

from loco_ray.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["metrics", *sys.argv[1:]]))
