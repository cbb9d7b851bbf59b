"""Whether two versions of a program compute the same, found by running both."""
