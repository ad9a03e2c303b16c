"""Records the values at a crash. It runs in the user's interpreter, from Python 3.8 on."""
