"""What the tests, the generator and the benchmark share. `fixtures` holds what is not Python."""
