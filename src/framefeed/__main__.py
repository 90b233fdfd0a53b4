"""`python -m framefeed` is the `framefeed` command."""

from framefeed.cli import main

main()
