"""The package's version, for modules that cannot import the package itself."""

RELEASE = "0.1.0"
