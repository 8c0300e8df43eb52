"""Graph file readers, tree writers and the saved-tree format."""
