"""For `ray job submit`: takes the arguments of `loco-ray train`."""

import sys

from loco_ray.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
