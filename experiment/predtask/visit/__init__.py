"""Leading a participant through a visit, or through one run."""
