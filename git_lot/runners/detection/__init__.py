"""Finding the suites and checks of a project that has no contract."""
