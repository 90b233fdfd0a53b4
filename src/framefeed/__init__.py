"""Image and video files to model-ready batches."""
