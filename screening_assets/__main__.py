"""`python -m screening_assets` is the `screening` command."""

from screening_assets.cli import main

main()
