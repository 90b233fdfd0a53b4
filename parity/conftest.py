import os
import random

import numpy as np
import pytest
import torch

os.environ["FRAMEFEED_INDEX_CACHE"] = ""
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
