"""For `ray job submit`: takes the arguments of `loco-ray predict`."""

import sys

from loco_ray.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["predict", *sys.argv[1:]]))
