"""From the bytes of a file to the planes that its codec stores."""
