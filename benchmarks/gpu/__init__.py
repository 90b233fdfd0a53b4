"""The GPU rows, on generated media. They run against whichever peers are installed."""
