from django.core.files.uploadedfile import SimpleUploadedFile


def bill(amounts, model="Claude Opus 4.8", name="november.csv"):
    """A plain CSV of dollars by day of November 2025."""
    rows = "".join(f'2025-11-{day:02},"{model}",{amount}\n' for day, amount in amounts.items())
    return SimpleUploadedFile(name, f"date,model,amount\n{rows}".encode())
