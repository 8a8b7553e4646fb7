from django.db import migrations, models


class Migration(migrations.Migration):
    """Only the models' names for a table and a column change."""

    dependencies = [("jobs", "0002_phrases")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Chore", "PeriodicTask"),
                migrations.AlterModelTable("periodictask", "jobs_chore"),
                migrations.RemoveIndex("job", "job_by_state"),
                migrations.RemoveConstraint("job", "one_running_job_a_lane"),
                migrations.RenameField("job", "lane", "serial_queue"),
                migrations.AlterField(
                    "job", "serial_queue", models.CharField(blank=True, db_column="lane", max_length=100)
                ),
                migrations.AddIndex(
                    "job", models.Index(fields=["state", "team", "serial_queue"], name="job_by_state")
                ),
                migrations.AddConstraint(
                    "job",
                    models.UniqueConstraint(
                        condition=models.Q(state="running") & ~models.Q(serial_queue=""),
                        fields=("team", "serial_queue"),
                        name="one_running_job_a_lane",
                    ),
                ),
            ]
        )
    ]
