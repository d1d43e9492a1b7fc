"""The one engine: a planner, a queue, a budget, a log and the checks on them."""
