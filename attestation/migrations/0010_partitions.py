from django.db import migrations, models


class Migration(migrations.Migration):
    """Only the model's name for the column changes."""

    dependencies = [("attestation", "0009_expired_demo")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex("segment", "segment_by_shelf"),
                migrations.RenameField("segment", "shelf", "partition"),
                migrations.AlterField("segment", "partition", models.BigIntegerField(db_column="shelf")),
                migrations.AddIndex(
                    "segment", models.Index(fields=["team", "partition"], name="segment_by_shelf")
                ),
            ]
        )
    ]
