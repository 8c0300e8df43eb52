"""Training runs, their directories, sweeps and reports."""
