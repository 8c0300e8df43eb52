"""Communities that shorten the description of a graph."""
