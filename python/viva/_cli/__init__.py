"""The `viva` command. docs/command-line.md describes it."""
