from loco_ray.cli import main

raise SystemExit(main())
