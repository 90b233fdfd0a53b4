"""How a hardware decoder passes a file on."""


class Refusal(Exception):
    """The file is for the CPU's decoder. The message says why."""
