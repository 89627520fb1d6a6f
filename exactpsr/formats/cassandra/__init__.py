"""Reading Cassandra's .POMDP format: `tokens` cuts it into statements, and `reader` makes the system."""
