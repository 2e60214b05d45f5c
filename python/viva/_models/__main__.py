"""The process that fetches a model. Its last line on stderr says why it failed."""

from viva._models.command import main

main("python -m viva._models")
