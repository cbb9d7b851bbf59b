"""Changing where the operands of an op lie: packing, padding, promotion and img2col."""
