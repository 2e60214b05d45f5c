"""The files that a result is exported to. docs/export.md describes them."""
