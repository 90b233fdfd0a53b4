"""framefeed against its peers, side by side. Run with `make bench MEDIA=folder`."""
