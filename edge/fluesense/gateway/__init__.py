"""The running gateway.

A reading's way: the `engine` opens a `cycle` each period; a `line` has its `poller` read the registers; the
cycle hands them to each `station`, whose sensor scans; the block is `served`, and written by a line.
"""
