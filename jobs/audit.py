"""For `ray job submit`: takes the arguments of `loco-ray audit`."""

import sys

from loco_ray.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["audit", *sys.argv[1:]]))
