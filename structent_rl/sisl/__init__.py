"""Skill-based learning (SISL)."""
