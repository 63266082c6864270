"""What the status page and the report both say, computed once: clock hours, shares of time, and causes."""
