"""Planning a study: what its design can recover, and schedules that tell more."""
