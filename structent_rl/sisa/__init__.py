"""SISA: state abstraction by structural entropy."""
