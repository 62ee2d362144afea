"""Where pytest has its settings in the files that it shares with other tools."""

# The keys of its section come first, and then those of the plugins that the project itself offers.
SHARED_FILES = {
    "pyproject.toml": (("tool", "pytest"), ("project", "entry-points", "pytest11")),
    "tox.ini": (("pytest",),),
    "setup.cfg": (("tool:pytest",), ("options.entry_points", "pytest11")),
}
