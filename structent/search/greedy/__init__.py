"""The two greedy optimisers of the SIDM paper."""
