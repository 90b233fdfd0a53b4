"""What a result needs, as plain data: geometry and colour, with no pixels and no I/O."""
