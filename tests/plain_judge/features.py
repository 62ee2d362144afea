"""What only some projects have. A history has one at most, since one could end the reuse that another tests."""

from enum import StrEnum


class Feature(StrEnum):
    # The gate's command does not show its runner.
    MAKE_VARIABLE = "make_variable"
    FLOCK = "flock"
    XARGS = "xargs"
    # The quote, a number that one function adds to its result, comes from a product that may be kept,
    BUILD = "build"
    TRANSFORM = "transform"
    # or from a package that the lockfile names,
    LOCKFILE = "lockfile"
    # or from outside the tree,
    PROGRAM = "program"
    HIDDEN_FILE = "hidden_file"
    SERVER = "server"
    # or is found in a way that could show the product's hooks.
    SPIES = "spies"
    PATH_SCAN = "path_scan"
    # One test finds its expected result in golden/, and another in the README.
    GOLDEN = "golden"


HIDING_THE_RUNNER = {Feature.MAKE_VARIABLE, Feature.FLOCK, Feature.XARGS}
WITH_A_QUOTE = set(Feature) - HIDING_THE_RUNNER - {Feature.GOLDEN}
_ONLY_FOR = {
    Feature.TRANSFORM: ["jest"],
    Feature.LOCKFILE: ["unittest", "jest"],  # pytest would have to be downloaded
    Feature.SPIES: ["unittest", "pytest", "jest"],
}


def features_of(runner):
    """Return the features that a project with this runner can have."""
    return [feature for feature in Feature if runner in _ONLY_FOR.get(feature, [runner])]
