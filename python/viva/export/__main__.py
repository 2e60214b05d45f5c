"""The command line of viva.export."""

from viva._models.command import main

main("python -m viva.export")
