"""Cooperative multi-agent environments behind one batched interface."""
