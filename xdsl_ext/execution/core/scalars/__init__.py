"""The meaning of each arith and math op, for one number and a whole array alike."""
