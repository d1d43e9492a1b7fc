from bsync.tools.result import Result as Result  # A promised path.
