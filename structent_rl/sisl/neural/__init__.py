"""SISL with a Stable-Baselines3 network as the low level, for any vector observations."""
