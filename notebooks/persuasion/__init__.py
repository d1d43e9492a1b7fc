"""What notebooks 14 and 15 need beside their protocols. `both` is what they share."""
