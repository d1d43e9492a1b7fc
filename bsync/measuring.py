from bsync.tools.measure import summarise as summarise  # A promised path.
