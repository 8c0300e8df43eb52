"""SISL with tables of transitions and values, for finite observation and action spaces."""
