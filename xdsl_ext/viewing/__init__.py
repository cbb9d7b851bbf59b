"""A payload and the steps of a schedule, for people to read. Nothing here changes the IR."""
