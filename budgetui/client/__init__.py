"""What runs in users' own processes: the recorder, the profile client and the uploader."""
