from django.urls import path

from attestation.uploads import views

app_name = "uploads"
urlpatterns = [
    path("uploads/", views.upload_list, name="list"),
    path("uploads/<int:pk>/", views.upload_detail, name="detail"),
    path("uploads/<int:pk>/delete/", views.upload_delete, name="delete"),
]
