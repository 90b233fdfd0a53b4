import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["FRAMEFEED_INDEX_CACHE"] = ""  # Keeps video indexes out of the home folder.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.

# The first example of a test may compile a kernel, so examples have no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def media():
    """The folder of real photos and videos that FRAMEFEED_MEDIA names."""
    folder = os.environ.get("FRAMEFEED_MEDIA")
    if not folder:
        pytest.skip("FRAMEFEED_MEDIA is not set")
    return Path(folder)
