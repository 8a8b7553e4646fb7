# Every job that writes a team's calls runs in this serial queue, so that they have one writer at a time.
CALLS_QUEUE = "calls"
