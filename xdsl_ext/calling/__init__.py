"""What the engines share: how NumPy holds a program's values, and how a call passes them."""
