import gc
import os

from django.core.wsgi import get_wsgi_application

from budgetui.base.pages.bodies import reading_chunked_bodies
from budgetui.readers.parallel import tune_memory

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "budgetui.server.settings")
application = reading_chunked_bodies(get_wsgi_application())
tune_memory()  # An upload arrives a megabyte at a time.
# A report makes tens of thousands of rows and no cycles, and would be searched for them many times over.
gc.set_threshold(50_000)
