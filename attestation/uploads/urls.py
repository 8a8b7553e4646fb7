from django.urls import path

from attestation.uploads.views import files, sources, tags

app_name = "uploads"
urlpatterns = [
    path("uploads/", files.upload_list, name="list"),
    path("uploads/<int:pk>/", files.upload_detail, name="detail"),
    path("uploads/<int:pk>/wait/", files.wait, name="wait"),
    path("uploads/<int:pk>/delete/", files.upload_delete, name="delete"),
    path("sources/", sources.source_list, name="sources"),
    path("sources/<int:pk>/", sources.source_detail, name="source"),
    path("sources/<int:pk>/delete-days/", sources.delete_days, name="delete_days"),
    path("sources/tags/", tags.tag_attributes, name="tags"),
]
