"""The running gateway.

A reading's way: the `engine` opens a `cycle` each period; a `line` has each `link` read through its
driver; the cycle hands the readings to each `publisher`, whose sensor scans; its blocks are served and
written. Beside the scan run `persistence`, for history and state, and `updates`, for deploys.
"""
