"""Reading one file, or a list of items, through a transform."""
