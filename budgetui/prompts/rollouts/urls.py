from django.urls import path

from budgetui.prompts.rollouts import views

app_name = "rollouts"
urlpatterns = [
    path("profiles/rollouts/", views.rollout_list, name="list"),
    path("profiles/<int:pk>/rollout/", views.start, name="start"),
    path("profiles/rollouts/<int:pk>/", views.rollout, name="rollout"),
    path("profiles/rollouts/<int:pk>/finish/", views.finish, name="finish"),
    path("profiles/rollouts/<int:pk>/roll-back/", views.roll_back, name="roll-back"),
]
