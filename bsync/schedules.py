from bsync.experiment.schedules import SCHEDULES as SCHEDULES  # A promised path.
