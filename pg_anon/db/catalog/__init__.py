"""The catalog's own tables: policies, hierarchies, the log and the queue."""
