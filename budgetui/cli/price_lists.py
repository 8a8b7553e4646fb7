"""A price list that a command is given."""

from datetime import UTC, datetime
from pathlib import Path

from budgetui.catalog.price_list import PriceList, bundled
from budgetui.cli.errors import InputError
from budgetui.cli.tables import print_notes


def given_list(path: Path | None) -> PriceList:
    """From genai-prices' file, or with no path from its installed package."""
    from budgetui.catalog.list_file import ListFileError, read_installed_list, read_list_file

    today = max(datetime.now(UTC).date(), bundled().taken)
    try:
        prices, left_out = read_list_file(path.read_bytes(), today) if path else read_installed_list(today)
    except ImportError:
        raise InputError(
            "Name genai-prices' data.json, or run `pip install --upgrade genai-prices`."
        ) from None
    except (ListFileError, OSError) as error:
        raise InputError(f"{path or 'genai-prices'}: {error}") from None
    if left_out:
        print_notes([f"Skipped, as their entries are not understood: {some_of(left_out)}"], err=True)
    return prices


def some_of(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
