"""From journals to what fMRI analyses read: BIDS, and regressors for the GLM packages."""
