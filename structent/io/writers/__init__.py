"""Writers for a tree's plain arrays, one module per format."""
