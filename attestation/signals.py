from django.dispatch import Signal

# Sent by a job once a team's figures may have changed, with `team`, `cause` ("upload", "deletion",
# "date", "prices" or "time_zone") and the `upload` concerned, or None.
calls_changed = Signal()
