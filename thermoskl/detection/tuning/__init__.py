"""Training the shipped network further on labelled recordings."""
