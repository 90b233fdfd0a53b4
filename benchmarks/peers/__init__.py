"""The other libraries, each set up for speed. Importing a module here imports them."""

import os
import warnings

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the internet for news
warnings.filterwarnings("ignore", module="torchvision")
warnings.filterwarnings("ignore", "The external source node .* are not used")  # DALI's crop boxes
