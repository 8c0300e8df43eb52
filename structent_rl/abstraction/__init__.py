"""The abstraction mechanism and the encoders, which the three methods share."""
