"""The default optimiser: local moves on a tree held as layers."""
