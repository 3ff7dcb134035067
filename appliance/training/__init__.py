"""The simulator, and the training of the networks on what it makes."""
