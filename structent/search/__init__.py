"""The optimisers. They see only the symmetrised flow, so each serves both kinds of graph."""
