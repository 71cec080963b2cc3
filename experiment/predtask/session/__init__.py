"""Leading a participant through runs and visits on a rig."""
