"""What the emitter needs to know of a program on memrefs, to leave out checks and work."""
