"""Reading IR and running pipelines on it, for the Python API and the command line alike."""
