"""The exact search for trees whose communities are intervals of the vertex order."""
