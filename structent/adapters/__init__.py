"""Functions that follow the conventions of other libraries."""
