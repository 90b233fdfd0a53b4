"""A local Ray instance that stays on loopback."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

_SETTINGS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray listens on the machine's outward address, which it finds by way of 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")]),
}


@contextmanager
def local_ray():
    """Run Ray for this process. Import it only within this, since it reads its settings then."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _SETTINGS.items():
            patch.setenv(name, value)
        import ray
        from ray._private import node, ray_constants

        assert not ray_constants.ENABLE_RAY_CLUSTER, (
            "Ray was imported before its settings were made"
        )
        # Even with the dashboard and usage statistics off, this process would ask the clouds'
        # metadata services which of them it runs on.
        patch.setattr(node.Node, "start_api_server", lambda *args, **kwargs: None)
        folder = tempfile.mkdtemp(prefix="ray-")  # short, as socket paths must be
        try:
            ray.init(
                "local",
                num_cpus=2,
                num_gpus=0,
                resources={"TPU": 0},  # a TPU's details would come from a metadata service too
                object_store_memory=200 << 20,
                include_dashboard=False,
                _temp_dir=folder,
            )
            yield ray
        finally:
            ray.shutdown()
            shutil.rmtree(folder, ignore_errors=True)
