"""One reader for each graph file format, and the parsing steps that they share."""
