"""A regular package, so that it wins over the `benchmarks` that xDSL installs."""
