"""SIRD: role discovery for cooperative multi-agent learning."""
