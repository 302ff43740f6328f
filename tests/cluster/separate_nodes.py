"""Ray's provider of local nodes, with a folder of uploads for each, as real nodes have. The autoscaler imports it.

A node replaces a job's folder when it unpacks it, which in a shared one breaks the imports of the nodes before it.
"""

import os
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

from ray._private import ray_constants
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class Provider(FakeMultiNodeProvider):
    def _create_node_with_resources_and_labels(self, *arguments):
        if Path(os.environ["FAULTS_DIR"], "no-more-nodes").exists():
            raise RuntimeError("The cloud has no such machines now.")
        with self.lock, patch.object(ray_constants, "DEFAULT_RUNTIME_ENV_DIR_NAME", f"uploads-{uuid4().hex}"):
            super()._create_node_with_resources_and_labels(*arguments)
