"""For `ray job submit`: takes the arguments of `loco-ray evaluate`."""

import sys

from loco_ray.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["evaluate", *sys.argv[1:]]))
