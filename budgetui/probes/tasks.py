from budgetui.jobs.running import periodic
from budgetui.probes.methods import forget_old_replies
from budgetui.probes.probing import run_probe

__all__ = ["run_probe"]

periodic(seconds=3600)(forget_old_replies)
