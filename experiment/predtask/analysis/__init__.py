"""From recordings and tables to fitted models and statistics."""
